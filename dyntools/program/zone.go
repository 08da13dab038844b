package program

import (
	"os"
	"strings"
)

// systemZone returns the name of the time zone that an engine finds, or "" if that is not known.
// An engine has no environment, so TZ does not count.
func systemZone() string {
	target, _ := os.Readlink("/etc/localtime")
	_, name, _ := strings.Cut(target, "zoneinfo/")
	return name
}

// environment returns an engine's environment. It is empty, unless the system has left the
// time zone in which the program began.
func environment(zone string) []string {
	if zone == "" || zone == systemZone() {
		return []string{}
	}
	return []string{"TZ=" + zone}
}
