package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/protocol/origin"
)

// Format is the form of a webhook's body.
type Format string

// The formats.
const (
	JSON  Format = "json"  // the [protocol.Notification] itself
	Slack Format = "slack" // a message for an incoming webhook of Slack, or of a chat that takes the same
)

// headerLimit bounds the headers of a reply. Its body is never read.
const headerLimit = 64 << 10

// secretPrefix begins a secret of Standard Webhooks.
const secretPrefix = "whsec_"

// WebhookConfig describes an address that is told.
type WebhookConfig struct {
	// URL may be a secret. No error quotes more of it than its host.
	URL string
	// Format is [JSON] by default.
	Format Format
	// Secret signs each request. It is "whsec_" and base64. Without one, requests have no signature.
	Secret string
	// AllowHTTP lets notifications go over plain HTTP to other machines.
	AllowHTTP bool
}

type webhook struct {
	address *url.URL
	format  Format
	signer  *standardwebhooks.Webhook // nil if there is no secret
	client  *http.Client
}

// Webhook returns a target that posts each notification as Standard Webhooks says. A 2xx status says
// that it has arrived. The target's Key does not depend on the secret, so that can be replaced while
// notifications wait. A fault in the config is a [*dyntools.ConfigError].
func Webhook(config WebhookConfig) (dyntools.Target, error) {
	w := &webhook{format: config.Format, client: newClient()}
	if w.format == "" {
		w.format = JSON
	}
	if w.format != JSON && w.format != Slack {
		return dyntools.Target{}, fault("format", `it must be "json" or "slack"`)
	}
	var err error
	if w.address, err = parseAddress(config.URL, config.AllowHTTP); err != nil {
		return dyntools.Target{}, err
	}
	if w.signer, err = newSigner(config.Secret); err != nil {
		return dyntools.Target{}, err
	}
	return dyntools.Target{
		Key:     fmt.Sprintf("webhook %s %s", w.format, w.address),
		Name:    origin.Of(w.address),
		Secrets: w.secrets(config),
		Send:    w.send,
	}, nil
}

func parseAddress(text string, allowHTTP bool) (*url.URL, error) {
	address, err := url.Parse(text)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		return nil, fault("url", "it must be an address that begins with https:// or http://")
	case address.Scheme == "http" && !origin.IsLoopback(address) && !allowHTTP:
		return nil, fault("url", "notifications would go to another machine in the clear; "+
			"use https://, or set allow_http = true")
	}
	return address, nil
}

func newSigner(secret string) (*standardwebhooks.Webhook, error) {
	if secret == "" {
		return nil, nil
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, fault("secret", "a signing secret is whsec_ and then base64, as `openssl rand -base64 32` prints")
	}
	return signer, nil
}

// newClient keeps no connection open, since notifications are rare and a target is never closed.
func newClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: headerLimit,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// secrets returns what must be masked. Whoever has the address of a chat's hook can post there.
func (w *webhook) secrets(config WebhookConfig) []string {
	var secrets []string
	if config.Secret != "" {
		secrets = append(secrets, strings.TrimPrefix(config.Secret, secretPrefix))
	}
	if password, _ := w.address.User.Password(); password != "" {
		secrets = append(secrets, password)
	}
	if w.format == Slack {
		secrets = append(secrets, config.URL)
	}
	return secrets
}

func (w *webhook) send(ctx context.Context, notification protocol.Notification) error {
	request, err := w.request(ctx, notification)
	if err != nil {
		return w.withoutAddress(err)
	}
	response, err := w.client.Do(request)
	if err != nil {
		return w.withoutAddress(err)
	}
	defer response.Body.Close()
	status := strings.TrimSpace(fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode)))
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("it answered %s, and redirects are not followed", status)
	}
	return fmt.Errorf("it answered %s", status)
}

func (w *webhook) request(ctx context.Context, notification protocol.Notification) (*http.Request, error) {
	var message any = notification
	if w.format == Slack {
		message = slackMessageOf(notification)
	}
	body, err := encode(message)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "toolsidecar")
	request.Header.Set(standardwebhooks.HeaderWebhookID, notification.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if w.signer == nil {
		return request, nil
	}
	signature, err := w.signer.Sign(notification.ID, now, body)
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, err
}

// withoutAddress takes the path and the query out of an error. net/http quotes the whole
// address, and also a malformed reply, which may repeat the request.
func (w *webhook) withoutAddress(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	if path := w.address.RequestURI(); path != "/" && strings.Contains(err.Error(), path) {
		return errors.New(strings.ReplaceAll(err.Error(), path, "/…"))
	}
	return err
}
