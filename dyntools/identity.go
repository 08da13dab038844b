package dyntools

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/persist"
)

// identify gives a call its digests. They are stored, so the recipe never
// changes. It takes the arguments as sent: a changed default must not turn the
// same call into a new one.
func identify(call *persist.Call, agent string) error {
	arguments, err := schema.Canonical(call.Arguments)
	if err != nil {
		return invalidArguments(err)
	}
	call.Work = digest([]byte(call.Tool), arguments)
	call.Key = digest([]byte(agent), []byte(call.ThreadID), []byte(call.TurnID), []byte(call.CallID), call.Work[:])
	return nil
}

// digest hashes each part after its length, so that no two lists run together.
func digest(parts ...[]byte) (sum persist.Digest) {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		hash.Write(part)
	}
	hash.Sum(sum[:0])
	return sum
}
