package imagegen

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// failure tells the model, in sentences, what happened and what to do.
type failure string

func (f failure) Error() string { return string(f) }

func failf(format string, args ...any) error { return failure(fmt.Sprintf(format, args...)) }

// maybeBilled is the failure of a request that the API may have acted on. Its text is a
// clause, which the runtime puts into its own sentence about an unknown outcome.
type maybeBilled string

func maybeBilledf(format string, args ...any) error { return maybeBilled(fmt.Sprintf(format, args...)) }

func (b maybeBilled) Error() string { return string(b) }

func (maybeBilled) Unwrap() error { return dyntools.ErrUnknownOutcome }

// apiError is an error as the API reports it.
type apiError struct {
	Code    any    `json:"code"` // a string, but a number at some gateways
	Message string `json:"message"`
	Param   any    `json:"param"`
	Type    string `json:"type"`
}

// errorMember is the member "error" of a reply or an event. As in OpenAI's npm client
// it may also be a string, and an empty one or false is no error.
type errorMember struct{ fault *apiError }

func (m *errorMember) UnmarshalJSON(value []byte) error {
	var said string
	if jsontext.Value(value).Kind() == '{' {
		m.fault = &apiError{}
		_ = jsonv2.Unmarshal(value, m.fault, lenient()) // It counts as an error whatever its fields are.
	} else if jsonv2.Unmarshal(value, &said, lenient()) == nil && said != "" {
		m.fault = &apiError{Message: said}
	}
	return nil
}

func (e *apiError) Error() string { return cmp.Or(quote(e.Message), "it gave no reason") }

func (e *apiError) is(codes ...string) bool {
	for _, code := range codes {
		if e.Code == any(code) || e.Type == code {
			return true
		}
	}
	return false
}

// explain says what the model should do about the error. It returns nil if the error's
// code does not tell.
func (e *apiError) explain() error {
	switch {
	case e.is("moderation_blocked", "content_policy_violation"):
		return failf("The Images API's moderation blocked the prompt or an image (%v). "+
			"Do not send it again as it is: tell the person, who may want to change it.", e)
	case e.is("insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "credit_balance_exhausted",
		"project_spend_limit_exceeded", "organization_spend_limit_exceeded", "organization_usage_limit_exceeded"):
		return failf("The account's quota is used up (%v). "+
			"Trying again will not help: tell the person to check their plan and billing.", e)
	}
	return nil
}

// refusal explains a response whose status is not 2xx.
func refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status says enough without it.
	var parsed struct {
		Error apiError `json:"error"`
	}
	if jsonv2.Unmarshal(body, &parsed, lenient()) != nil || parsed.Error.Message == "" {
		parsed.Error.Message = string(body)
	}
	fault := &parsed.Error
	status := response.StatusCode
	switch {
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusSeeOther:
		return maybeBilledf("the Images API answered %d (%v)", status, fault)
	case fault.explain() != nil:
		return fault.explain()
	case status == http.StatusTooManyRequests:
		return failf("The Images API's rate limit was reached (%v). No image was made. Wait %s, then call again.",
			fault, retryAfter(response.Header, time.Now()))
	case status < 400:
		return failf("The Images API answered %d, a redirect, which is never followed with a paid request. "+
			"Tell the person to correct the base URL.", status)
	case blamesArguments(status) && fault.Param != any("model") && !fault.is("model_not_found"):
		return failf("The Images API refused the request with %d (%v). No image was made. "+
			"Correct the arguments before you call again.", status, fault)
	}
	return failf("The Images API answered %d (%v). No image was made. "+
		"Tell the person to check the model, the base URL and the account's access.", status, fault)
}

// blamesArguments reports whether a request with other arguments might succeed.
func blamesArguments(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return true
	}
	return false
}

// retryAfter says how long to wait. It reads the same headers as OpenAI's clients, in the
// same order.
func retryAfter(header http.Header, now time.Time) string {
	seconds := -1.0
	if milliseconds, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = milliseconds / 1000
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = max(date.Sub(now).Seconds(), 0)
	} else if number, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		seconds = number
	}
	if seconds >= 0 && seconds < math.MaxInt32 {
		return fmt.Sprintf("%.0f seconds", max(math.Ceil(seconds), 2))
	}
	return "a minute"
}

// maxQuoted is about how many bytes of a server's words reach the model.
const maxQuoted = 500

// quote makes a short line of what a server said. It cuts only between words, since half
// of a key would not be masked.
func quote(said string) string {
	var line strings.Builder
	for word := range strings.FieldsSeq(said) {
		if line.Len()+len(word) > maxQuoted {
			line.WriteString(" ...")
			break
		}
		line.WriteString(" " + word)
	}
	return protocol.Printable(strings.TrimSpace(line.String()))
}
