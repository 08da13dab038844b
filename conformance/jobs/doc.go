// Package jobs tests background jobs from the outside: the real binary over pipes, with real
// commands, signals and restarts. It needs Linux, whose /proc shows what is left running.
package jobs
