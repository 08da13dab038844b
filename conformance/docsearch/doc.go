// Package docsearch tests the search tools through the built binary: against a real
// S3 server, Azurite and web servers, and across crashes. It also holds their
// benchmarks, and an evaluation of their ranking.
package docsearch
