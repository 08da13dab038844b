package inbox

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// LinkLife is how long a sign-in link that has not been used stays good.
const LinkLife = 15 * time.Minute

const (
	// sessionLife is how long a session lasts after its last request. A phone may sleep for a weekend.
	sessionLife = 72 * time.Hour
	// maxPasses bounds the unused links, and also the sessions. The oldest makes room.
	maxPasses = 256
	maxName   = 64
)

// pass is an unused link or a session. Only a digest of its secret is kept.
type pass struct {
	digest  [sha256.Size]byte
	name    string
	expires time.Time
}

// passes is a list of them, oldest first.
type passes []*pass

// issue adds a pass, and returns its secret.
func (list *passes) issue(name string, expires time.Time) string {
	secret := rand.Text()
	*list = append(*list, &pass{sha256.Sum256([]byte(secret)), name, expires})
	*list = (*list)[max(len(*list)-maxPasses, 0):]
	return secret
}

// find returns the pass that has a secret, or nil. It drops those that have expired.
func (list *passes) find(secret string, now time.Time) (found *pass) {
	*list = slices.DeleteFunc(*list, func(p *pass) bool { return !now.Before(p.expires) })
	digest := sha256.Sum256([]byte(secret))
	for _, p := range *list {
		if subtle.ConstantTimeCompare(p.digest[:], digest[:]) == 1 {
			found = p
		}
	}
	return found
}

// sessions knows who may use the page. It lives in memory alone, so a restart signs everyone out.
type sessions struct {
	user string
	now  func() time.Time

	mu     sync.Mutex
	links  passes
	tokens passes
}

// invite returns the code of a new link.
func (s *sessions) invite(name string) (string, error) {
	name, err := s.nameOf(name)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.links.issue(name, s.now().Add(LinkLife)), nil
}

// signIn uses up a link's code, and returns the token of a new session.
func (s *sessions) signIn(code string) (token string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	link := s.links.find(code, s.now())
	if link == nil {
		return "", false
	}
	link.expires = time.Time{}
	return s.tokens.issue(link.name, s.now().Add(sessionLife)), true
}

// use returns the name of a session's person, and keeps the session alive.
func (s *sessions) use(token string) (name string, ok bool) {
	s.change(token, func(p *pass) {
		p.expires = s.now().Add(sessionLife)
		name = p.name
		ok = true
	})
	return name, ok
}

func (s *sessions) rename(token, name string) error {
	name, err := s.nameOf(name)
	if err == nil {
		s.change(token, func(p *pass) { p.name = name })
	}
	return err
}

func (s *sessions) signOut(token string) {
	s.change(token, func(p *pass) { p.expires = time.Time{} })
}

// change does nothing if there is no such session.
func (s *sessions) change(token string, apply func(*pass)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.tokens.find(token, s.now()); session != nil {
		apply(session)
	}
}

// nameOf checks a name that a person has typed. An empty one stands for the server's user.
func (s *sessions) nameOf(typed string) (string, error) {
	name := strings.Join(strings.Fields(typed), " ")
	if utf8.RuneCountInString(name) > maxName || protocol.Printable(name) != name {
		const refusal = "a name has at most %d characters, and no control characters"
		return "", protocol.Errorf(protocol.InvalidInput, refusal, maxName)
	}
	return cmp.Or(name, s.user), nil
}
