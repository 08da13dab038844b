// Package commands tests what the words of a command become, against real
// programs: ssh with its server, sqlite3, and interpreters that are given a script.
package commands
