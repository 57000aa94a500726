package sandbox

import (
	"fmt"
	"strings"
)

// seatbeltBase denies all but what ordinary programs need. It allows no Unix
// socket but the resolver's, and none of the services that hold the Keychain
// or start programs outside the sandbox.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty system-socket user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-read* file-write-data file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(deny file-ioctl (ioctl-command TIOCSTI))
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
`

var seatbeltRules = map[access]string{
	writable: "(allow file-read* file-write* network-bind network-outbound %[1]s)\n",
	readOnly: "(allow file-read* %[1]s)\n(deny file-write* %[1]s)\n",
	masked:   "(deny file-read* file-write* %[1]s)\n",
	// Metadata stays readable, since programs examine each parent of their folder.
	hidden: "(deny file-read-data file-read-xattr file-write* network-outbound %[1]s)\n",
}

var seatbeltEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// seatbeltProfile writes a view for sandbox-exec, where the last rule that
// matches decides.
func seatbeltProfile(v view) string {
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	for _, r := range v.rules {
		fmt.Fprintf(&profile, seatbeltRules[r.access], `(subpath "`+seatbeltEscaper.Replace(r.path)+`")`)
	}
	return profile.String()
}
