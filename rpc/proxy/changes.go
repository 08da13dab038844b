package proxy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// changesPrefix and a number are the key of a notice of changed tools in additionalContext.
	changesPrefix = "toolsidecar_changes_"
	// maxChanges is how many notices a thread keeps.
	maxChanges = 20
)

// changes are a thread's notices of changed tools. Each says only what is new since the last, so each
// has a key of its own and stays in the map. Codex then puts back those that a compaction, a revert
// or a fork from an earlier turn has taken out of the history.
type changes struct {
	// stored has the texts that Codex has stored, by number.
	stored map[int]string
	// pending has been sent, and is not known to be stored. Its text is empty if there is none.
	pending protocol.ToolNotice
}

// forOffspring returns the notices with which a fork or a sub-agent begins.
func (c *changes) forOffspring() changes { return changes{stored: maps.Clone(c.stored)} }

// all returns the last few texts by number, the pending one included.
func (c *changes) all() map[int]string {
	texts := map[int]string{}
	maps.Copy(texts, c.stored)
	last := slices.Max(slices.AppendSeq([]int{0}, maps.Keys(texts)))
	// The two are the same if a process died after Codex had stored the notice.
	if c.pending.Text != "" && c.pending.Text != texts[last] {
		last++
		texts[last] = c.pending.Text
	}
	maps.DeleteFunc(texts, func(number int, _ string) bool { return number <= last-maxChanges })
	return texts
}

// withdraw forgets a notice that Codex has not stored. The next turn gets one that is up to date.
func (c *changes) withdraw() { c.pending = protocol.ToolNotice{} }

// confirm counts the pending notice as stored, and returns its versions, or nil if there is none.
func (c *changes) confirm() protocol.ToolVersions {
	versions := c.pending.Versions
	c.stored = c.all()
	c.withdraw()
	return versions
}

// recall takes an entry of the thread's file, if that is a notice.
func (c *changes) recall(key, text string) {
	digits, isNotice := strings.CutPrefix(key, changesPrefix)
	number, err := strconv.Atoi(digits)
	if !isNotice || err != nil {
		return
	}
	if c.stored == nil {
		c.stored = map[int]string{}
	}
	c.stored[number] = text
}

// changesKey pads the number, since Codex orders entries by their keys.
func changesKey(number int) string { return fmt.Sprintf("%s%04d", changesPrefix, number) }
