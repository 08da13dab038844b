package connections

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// credential is a key, or a sign-in with its current access token.
type credential struct {
	ID      string    `json:"id"` // random, and kept by a refresh
	Entered time.Time `json:"entered"`
	// ConfigDigest is a hash of the settings that the credential was entered under.
	ConfigDigest string   `json:"basis"`
	Origins      []string `json:"origins"`
	Secret       string   `json:"secret"`
	Grant        *grant   `json:"grant,omitempty"`
}

// code lets a person tell their own credential from one that somebody else entered.
func (c *credential) code() string {
	sum := sha256.Sum256([]byte(c.ID))
	return fmt.Sprintf("%X-%X", sum[:2], sum[2:4])
}

func (c *Connection) newCredential(secret string) *credential {
	return &credential{
		ID:           rand.Text(),
		Entered:      c.set.now(),
		ConfigDigest: c.configDigest(),
		Origins:      c.origins,
		Secret:       secret,
	}
}

// configDigest is a hash of the settings whose change makes a stored credential unusable.
func (c *Connection) configDigest() string {
	parts := []string{c.config.Type}
	if c.config.Type == OAuth {
		parts = append(parts, c.config.Issuer, c.config.TokenURL, c.config.ClientID, c.resourceName())
		// A token with the old scopes would fail for good, with no hint to sign in.
		parts = append(parts, slices.Sorted(slices.Values(c.config.Scopes))...)
	}
	return digest(parts...)
}

// matchesConfig reports whether there is a credential, and it was entered under the
// present settings.
func (c *Connection) matchesConfig(stored *credential) bool {
	return stored != nil && stored.ConfigDigest == c.configDigest()
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

func (c *Connection) maskCredential(stored *credential) {
	if stored == nil {
		return
	}
	c.maskSecret("secret", stored.Secret)
	if stored.Grant != nil {
		c.maskSecret("refresh", stored.Grant.RefreshToken)
		c.maskSecret("client", stored.Grant.Client.Secret)
	}
}

// maskSecret masks a secret from now on, along with the latest others in that role.
func (c *Connection) maskSecret(role, secret string) {
	c.set.options.Secrets.Rotate(c.Name()+" "+role, secret)
}
