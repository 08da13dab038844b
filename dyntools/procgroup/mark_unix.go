//go:build unix

package procgroup

import (
	"math/rand/v2"
	"strconv"
)

// markVariable holds the mark in a leader's environment.
const markVariable = "TOOLSIDECAR_START"

// mark is a random number that a leader's descendants inherit. It identifies them even after
// they have left the leader's session and lost their parent.
type mark uint64

// newMark returns a mark of 19 digits, so that none is the start of another.
func newMark() mark { return 1e18 + rand.N[mark](8e18) }

func (m mark) String() string { return strconv.FormatUint(uint64(m), 10) }

// variable returns the mark as an entry of an environment.
func (m mark) variable() string { return markVariable + "=" + m.String() }
