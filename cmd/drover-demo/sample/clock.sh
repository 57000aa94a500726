# Helpers for times of day.

# to_minutes HH:MM prints the minutes since midnight.
to_minutes() {
	hours=${1%:*}
	minutes=${1#*:}
	echo $((hours * 60 + minutes))
}
