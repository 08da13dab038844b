package engine

import (
	"encoding/binary"
	"time"
)

// coarseness keeps the log of a program that waits on the clock in a loop short. The clock
// moves in steps of a millisecond, or of 1/coarseness of the time since the program last got a
// result. A second of such a loop then takes 1,000 runs, and a day about 13,000.
const coarseness = 1000

// clock is the program's only source of time. It first repeats the readings of earlier runs of
// the program. Then it follows the system's clock, and logs its readings.
//
// A log is a list of runs of equal readings. Each is two varints: how many readings there were,
// and their distance in milliseconds from the run before.
type clock struct {
	system func() time.Time
	woke   time.Time // when the program began, or last got a result
	shown  int64     // the latest reading, in milliseconds since 1970

	recorded []byte // the part of the earlier log that has not been repeated
	repeats  uint64 // how many readings are left of the recorded run that is being repeated

	log      []byte // the new runs that have not been taken
	logged   int64  // the reading of the last run in either log
	unlogged uint64 // how many readings there have been since that run
}

func newClock(system func() time.Time, recorded []byte) *clock {
	return &clock{system: system, woke: system(), recorded: recorded}
}

// read returns the time in milliseconds since 1970.
func (c *clock) read() int64 {
	if c.repeats == 0 && len(c.recorded) > 0 {
		c.nextRecorded()
	}
	if c.repeats > 0 {
		c.repeats--
		return c.shown
	}
	now := c.system()
	step := max(1, now.Sub(c.woke).Milliseconds()/coarseness)
	moved := now.UnixMilli() - c.shown
	if moved >= step || moved < 0 {
		c.endRun()
		c.shown += moved
	}
	c.unlogged++
	return c.shown
}

// nextRecorded begins the next recorded run. A malformed one ends the earlier log.
func (c *clock) nextRecorded() {
	rest := c.recorded
	c.recorded = nil
	count, n := binary.Uvarint(rest)
	if n <= 0 {
		return
	}
	distance, m := binary.Varint(rest[n:])
	if m <= 0 {
		return
	}
	c.recorded = rest[n+m:]
	c.repeats = count
	c.logged += distance
	c.shown = c.logged
}

func (c *clock) endRun() {
	if c.unlogged == 0 {
		return
	}
	c.log = binary.AppendUvarint(c.log, c.unlogged)
	c.log = binary.AppendVarint(c.log, c.shown-c.logged)
	c.logged = c.shown
	c.unlogged = 0
}

// wake notes that the program has got a result.
func (c *clock) wake() { c.woke = c.system() }

// takeLog returns the new readings since it was last called.
func (c *clock) takeLog() []byte {
	c.endRun()
	log := c.log
	c.log = nil
	return log
}
