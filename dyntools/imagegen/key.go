package imagegen

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// endpoint is an address, with the credential that may go there.
type endpoint struct {
	base       *url.URL
	credential dyntools.Connection
}

// endpoint returns the endpoint for a thread with these secrets. The address and the key
// both come from the thread, or both from the config. So the configured key never goes to a
// thread's address, nor a thread's key to the configured one.
func (s *toolset) endpoint(own map[string]string) (endpoint, error) {
	if len(own) == 0 {
		return endpoint{s.base, s.Connection}, nil
	}
	base, err := parseBaseURL(cmp.Or(own[BaseURLName], DefaultBaseURL))
	if err != nil {
		return endpoint{}, failf("Nothing was sent. "+
			"Tell the person that the host must correct the thread's %s: %v.", BaseURLName, err)
	}
	key := threadKey(own[KeyName])
	return endpoint{base, key}, key.check()
}

// parseBaseURL checks the API's address. Its error does not quote the address, which may
// hold a secret.
func parseBaseURL(address string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || base.Hostname() == "" || base.User != nil || base.Scheme != "https" && base.Scheme != "http" {
		return nil, errors.New("it must be an https:// or http:// address with no user or password, " +
			"such as " + DefaultBaseURL)
	}
	path := strings.TrimRight(base.Path, "/")
	if strings.HasSuffix(path, "/"+generating().path) || strings.HasSuffix(path, "/"+editing().path) {
		return nil, errors.New("it must end before /images/, as " + DefaultBaseURL + " does")
	}
	return base, nil
}

// plainKey is a [dyntools.Connection] for a key from a variable or from a thread. The
// recovery tools cannot replace such a key, so its failures name none of them.
type plainKey struct {
	key string
	// These are the words of its failures.
	whose  string // what the key is called
	lack   string // why there is no key
	remedy string // what the person should do
}

func configuredKey(key string) plainKey {
	return plainKey{
		key:   strings.TrimSpace(key),
		whose: "the key in " + KeyName,
		lack:  KeyName + " is not set, and the tool has no connection.",
		remedy: "Tell the person to set " + KeyName + " to a valid key where toolsidecar starts and to restart it, " +
			"or to give the tool a connection in the config.",
	}
}

func threadKey(key string) plainKey {
	return plainKey{
		key:   key,
		whose: "this thread's " + KeyName,
		lack: "This thread has its own " + BaseURLName + " but no " + KeyName +
			", and the configured key is never sent to a thread's address.",
		remedy: "Tell the person that the host must declare the thread with a valid " + KeyName + " among its secrets.",
	}
}

func (plainKey) Name() string   { return KeyName }
func (plainKey) Confirms() bool { return false }

func (k plainKey) Check(context.Context) (*dyntools.Confirmation, error) { return nil, k.check() }

func (k plainKey) Variable(context.Context) (name, secret string, err error) {
	return KeyName, k.key, k.check()
}

func (k plainKey) check() error {
	switch {
	case k.key == "":
		return k.failure(protocol.AuthValueMissing, "There is no API key for images. "+k.lack)
	case strings.ContainsFunc(k.key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return k.failure(protocol.AuthRejected,
			"Nothing was sent: "+k.whose+" holds a space, or a character that no key has.")
	}
	return nil
}

// Transport signs every request, whatever its origin. That is safe, since the tools follow
// no redirect.
func (k plainKey) Transport(_ *url.URL, base http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if err := k.check(); err != nil {
			return nil, err
		}
		signed := request.Clone(request.Context())
		signed.Header.Set("Authorization", "Bearer "+k.key)
		response, err := base.RoundTrip(signed)
		if err == nil && response.StatusCode == http.StatusUnauthorized {
			_ = response.Body.Close() // The body is not read, since it may quote the key.
			return nil, k.failure(protocol.AuthRejected, "The Images API refused "+k.whose+".")
		}
		return response, err
	})
}

func (k plainKey) failure(code protocol.AuthCode, message string) error {
	instructions := k.remedy + " Never ask for a key in the chat, and do not retry until they have done so."
	return &protocol.AuthFailure{
		Code:    code,
		Message: message,
		Details: protocol.AuthDetails{
			Category:   protocol.AuthCategory,
			Connection: k.Name(),
			Recovery:   protocol.Recovery{ConnectionInstructions: instructions},
		},
	}
}
