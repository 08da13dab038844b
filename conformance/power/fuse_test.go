//go:build linux

package power

import (
	"fmt"
	"math/rand/v2"
)

// stage is what the runtime is doing.
type stage string

const (
	creating   stage = "creating"   // It opens a new state file.
	recovering stage = "recovering" // It opens what a cut left, and settles the calls that were cut off.
	serving    stage = "serving"
	closing    stage = "closing"
)

// operation is something that SQLite does to a file. Reads are left out, since a cut
// in one leaves the same disk as a cut just after the operation before it.
//
// A commit writes and syncs the log. A checkpoint copies the log into the database,
// and syncs that. The next commit then starts the log anew, over its old content.
type operation string

const (
	logStart      operation = "start of the log"
	logWrite      operation = "write to the log"
	logSync       operation = "sync of the log"
	databaseWrite operation = "write to the database"
	databaseSync  operation = "sync of the database"
	journalUse    operation = "use of the rollback journal"
	truncation    operation = "truncation"
	fileRemoval   operation = "removal of a file"
	noOperation   operation = "after the last operation"
)

func writeTo(name string, offset int) operation {
	switch {
	case name == databaseName:
		return databaseWrite
	case name == journalName:
		return journalUse
	case offset == 0:
		return logStart
	}
	return logWrite
}

func syncOf(name string) operation {
	switch name {
	case databaseName:
		return databaseSync
	case journalName:
		return journalUse
	}
	return logSync
}

// cutKind is the name under which a cut is counted.
func cutKind(s stage, op operation) string { return fmt.Sprintf("cuts while %s: %s", s, op) }

// fuse picks the operation in which the power goes. It is lit by the first operation
// that fits its trigger, and then lets a number of operations pass.
type fuse struct {
	trigger func(stage, operation) bool
	lit     bool
	length  int
	// calls is how many new calls the host makes before it closes the runtime.
	calls int
}

// plenty is more calls than it takes to reach a checkpoint.
const plenty = 2000

// newFuse aims at random. Nearly all operations are writes to the log, so a plain
// count would seldom hit any other kind.
func newFuse(dice *rand.Rand) fuse {
	atClosing := func(s stage, _ operation) bool { return s == closing }
	at := func(wanted operation) func(stage, operation) bool {
		return func(s stage, op operation) bool { return s == serving && op == wanted }
	}
	switch roll := dice.IntN(100); {
	case roll < 15:
		return fuse{trigger: atOnce, length: dice.IntN(30), calls: plenty}
	case roll < 20:
		return fuse{trigger: at(databaseWrite), length: dice.IntN(100), calls: plenty}
	case roll < 24: // the end of a checkpoint, and the commit that overwrites the log
		return fuse{trigger: at(databaseSync), length: dice.IntN(1 + dice.IntN(20)), calls: plenty}
	case roll < 32:
		return fuse{trigger: atClosing, length: dice.IntN(120), calls: dice.IntN(8)}
	case roll < 50:
		return fuse{trigger: syncAfter(dice.IntN(12)), calls: plenty}
	}
	return newPlainFuse(dice)
}

// newPlainFuse counts operations of any kind.
func newPlainFuse(dice *rand.Rand) fuse {
	return fuse{trigger: atOnce, length: dice.IntN(400), calls: plenty}
}

func atOnce(stage, operation) bool { return true }

// syncAfter is a trigger that lets some syncs of the log pass, and fits the next.
func syncAfter(syncs int) func(stage, operation) bool {
	return func(_ stage, op operation) bool {
		if op == logSync {
			syncs--
		}
		return syncs < 0
	}
}

// burn reports whether the power goes in this operation.
func (f *fuse) burn(s stage, op operation) bool {
	f.lit = f.lit || f.trigger(s, op)
	if !f.lit {
		return false
	}
	f.length--
	return f.length < 0
}
