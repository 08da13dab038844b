// Package bearer reads what a service says when it refuses a token (RFC 6750).
package bearer

import (
	"net/http"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// Challenge returns the parameters of a response's Bearer challenge, or nil if it
// has none that can be read.
func Challenge(response *http.Response) map[string]string {
	for _, line := range response.Header.Values("WWW-Authenticate") {
		// HTTP allows an empty value, but oauthex refuses the whole line for one.
		line = regexp.MustCompile(`[\w-]+=""\s*,?`).ReplaceAllString(line, "empty=value,")
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{line})
		for _, challenge := range challenges {
			if challenge.Scheme == "bearer" {
				return challenge.Params
			}
		}
	}
	return nil
}
