// Package power cuts the power under a busy runtime, and checks that no acknowledged
// answer is lost and no effect happens twice. It has tests only, and they need Linux.
//
//	go test ./conformance/power -v
//	go test ./conformance/power -v -cuts 10000 -seed 2
//
// The runtime runs in this process, on its real store. The product has no hook for
// the test. Instead the test wraps SQLite's VFS, the layer through which SQLite
// reaches its files, and so learns which writes have been synced. At a cut it works
// out what a disk might hold: all that was synced, and some of the rest, torn and out
// of order. A new runtime then starts on those files.
//
// A second test shows that the first can fail. It runs with synchronous=OFF, and
// must find both a lost answer and a doubled effect.
//
// The seed fixes the dice, but not the timing of goroutines, so two runs differ.
//
// The model of the disk leaves these out:
//
//   - A disk that lies about a sync, damages bytes that nobody wrote, or fills a torn
//     write with noise. Each sector of a write arrives whole or not at all.
//   - The system's own fsync. The test takes SQLite's request for the deed.
//   - Files that SQLite does not write. The lock files and the stamp are always lost,
//     the state's folder never is, and the load stores no blobs.
//   - Several processes on one state file.
package power
