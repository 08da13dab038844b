// Package notify tests notifications from the outside: the real binary over pipes, with real
// commands, kills and restarts, and an endpoint on loopback. It needs Linux.
package notify
