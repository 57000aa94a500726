. ./clock.sh

expect() {
	got=$(to_minutes "$1")
	[ "$got" = "$2" ] || { echo "to_minutes $1 gave '$got', want $2"; exit 1; }
}

expect 01:05 65
expect 10:30 630
