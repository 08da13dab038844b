package dyntools

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/digests"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Answers are stored in the clear, so none may hold a secret. Any process can answer a
// question, also one that lacks the config, the variables or the keyring. So those that
// hold secrets leave digests of them beside the state file, for all to check against.

// digestFolder is not named state.db-…, so that a copy of state.db* leaves it behind.
func digestFolder(state string) string {
	state = followLinks(state)
	return strings.TrimSuffix(state, filepath.Ext(state)) + ".digests"
}

// RecordDigests has every process on a state file refuse an answer that holds one of
// the secrets. A runtime does so itself. It is for a program that stores a credential
// and has no runtime.
func (s *Secrets) RecordDigests(state string) error { return recordDigests(state, s.set().Forms()) }

func recordDigests(state string, secrets map[string][]string) error {
	if state == "" || len(secrets) == 0 {
		return nil
	}
	return digests.Record(digestFolder(state), secrets)
}

// recordDigests records the secrets that an answer to this call might hold. It leaves
// out those of other threads, of which a host may have any number.
func (x *execution) recordDigests() {
	rt := x.rt
	secrets := rt.options.Secrets.set().Forms()
	if secrets == nil {
		return
	}
	for _, secret := range rt.secrets.OfOthers(x.call.ThreadID) {
		delete(secrets, secret)
	}
	if err := recordDigests(rt.options.State, secrets); err != nil {
		rt.options.Log.Warn().Err(err).Msg("other processes may not recognize a secret in an answer")
	}
}

// withoutSecrets refuses an answer whose value or reason holds a secret. A name that
// holds one is masked instead: a person cannot choose another, and must be able to answer.
func withoutSecrets(answer protocol.Answer, options Options) (protocol.Answer, error) {
	var recorded digests.Set
	if options.State != "" {
		var err error
		recorded, err = digests.Load(digestFolder(options.State))
		if err != nil {
			return answer, protocol.Errorf(protocol.Internal, "the answer cannot be checked for secrets: %v", err)
		}
	}
	hide := func(text string) string {
		if options.Secrets.Mask(text) != text || recorded.FoundIn(text) {
			return mask.Placeholder
		}
		return text
	}
	if hide(answer.Reason) != answer.Reason || !bytes.Equal(mask.MapJSON(answer.Value, hide), answer.Value) {
		const refusal = "the answer holds a connection's secret, and answers are stored in the clear"
		return answer, protocol.Errorf(protocol.InvalidInput, refusal)
	}
	answer.By = hide(answer.By)
	return answer, nil
}
