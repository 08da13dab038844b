// Package embedding is a client of the OpenAI embeddings API, which many servers
// speak.
package embedding

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
)

const (
	// attempts is how often a request is sent to a server that says it is busy.
	attempts = 4
	// maxWait bounds the pause between two attempts.
	maxWait = time.Minute
	// timeout is long enough for a model that runs without a GPU.
	timeout = 5 * time.Minute
	// maxReplyPerText bounds a reply, in bytes. It has room for the longest vector that an index
	// takes.
	maxReplyPerText = 512 << 10
)

// Endpoint returns where requests go, given that or the API's base address.
func Endpoint(address string) (*url.URL, error) {
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New(`it must be an address such as "http://localhost:11434/v1"`)
	}
	if endpoint.User != nil {
		return nil, errors.New("it must not hold a user or a password; give the key by a connection")
	}
	endpoint.Path = strings.TrimRight(endpoint.Path, "/")
	if !strings.HasSuffix(endpoint.Path, "/embeddings") {
		endpoint.Path += "/embeddings"
	}
	return endpoint, nil
}

// Client asks one model for vectors.
type Client struct {
	Endpoint  *url.URL
	Model     string
	Transport http.RoundTripper
}

type request struct {
	Model string   `json:"model"`
	Input []string `json:"input"`
}

type reply struct {
	Data []struct {
		Index     *int      `json:"index"`
		Embedding []float32 `json:"embedding"`
	} `json:"data"`
}

// busyError is a refusal that is worth trying again.
type busyError struct {
	error
	wait time.Duration // 0 if the server named none
}

// Embed returns a vector for each text, from one request.
func (c Client) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	body, err := jsonv2.Marshal(request{c.Model, texts})
	if err != nil {
		return nil, err
	}
	answer, err := c.post(ctx, body, len(texts))
	if err != nil {
		return nil, err
	}
	return vectorsOf(answer, len(texts))
}

// EmbedWithRetry is like Embed, but tries again while the server says that it is busy.
func (c Client) EmbedWithRetry(ctx context.Context, texts []string) ([][]float32, error) {
	pause := 250 * time.Millisecond
	for attempt := 1; ; attempt++ {
		vectors, err := c.Embed(ctx, texts)
		busy, ok := errors.AsType[busyError](err)
		if !ok || attempt == attempts {
			return vectors, err
		}
		select {
		case <-time.After(cmp.Or(busy.wait, pause)):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		pause *= 2
	}
}

func (c Client) post(ctx context.Context, body []byte, count int) ([]byte, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	// A redirect would send the documents to a place that nobody configured.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := &http.Client{Transport: c.Transport, Timeout: timeout, CheckRedirect: noRedirect}
	response, err := client.Do(r)
	if err != nil {
		return nil, errors.Unwrap(err) // without the address, whose query may be a key
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, int64(count)*maxReplyPerText))
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response, answer)
	}
	return answer, err
}

// refusal returns the error for a response whose status is not 200.
func refusal(response *http.Response, answer []byte) error {
	var body struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = jsonv2.Unmarshal(answer, &body) // other servers have other shapes
	detail := strings.ToValidUTF8(cmp.Or(body.Error.Message, string(answer)), "")
	detail = strings.Join(strings.Fields(detail), " ")
	if len(detail) > 1000 {
		// It is dropped and not shortened, since part of a secret would not be masked.
		detail = ""
	}
	code := response.StatusCode
	message := fmt.Sprintf("the endpoint answered %d %s: %s", code, http.StatusText(code), detail)
	err := errors.New(strings.TrimSuffix(message, ": "))
	switch {
	case code == http.StatusNotFound:
		return fmt.Errorf("%w (check the model, and the url, which often ends in /v1)", err)
	case code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w (if the input is too long for the model, lower passage_size or batch_size)", err)
	case code != http.StatusTooManyRequests && code < http.StatusInternalServerError:
		return err
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return busyError{err, min(time.Duration(seconds)*time.Second, maxWait)}
}

func vectorsOf(answer []byte, count int) ([][]float32, error) {
	var r reply
	if err := jsonv2.Unmarshal(answer, &r); err != nil {
		return nil, errors.New("the endpoint's answer is not a list of embeddings")
	}
	if len(r.Data) != count {
		return nil, fmt.Errorf("the endpoint gave %d embeddings for %d texts", len(r.Data), count)
	}
	vectors := make([][]float32, count)
	for at, item := range r.Data {
		if item.Index != nil {
			at = *item.Index
		}
		switch {
		case at < 0 || at >= count || vectors[at] != nil:
			return nil, errors.New("the endpoint's embeddings are not numbered as the texts were")
		case len(item.Embedding) == 0 || len(item.Embedding) != len(r.Data[0].Embedding):
			return nil, errors.New("the endpoint's embeddings are empty, or differ in length")
		}
		vectors[at] = item.Embedding
	}
	return vectors, nil
}
