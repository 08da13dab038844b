// Package standin plays OpenAI's Images API on loopback. Its rules and shapes are
// those that the npm client documents in resources/images.ts, and it imports
// nothing of the product.
package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Server answers requests that bear its key.
type Server struct {
	// URL is the base URL.
	URL string
	key string

	mu       sync.Mutex
	requests []Request
	next     []Answer
}

// Answer replies to a request that is valid.
type Answer func(http.ResponseWriter, Request)

// New starts a server that stops with the test.
func New(tb testing.TB, key string) *Server {
	s := &Server{key: key}
	server := httptest.NewServer(s)
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Requests returns all that have come, refused ones included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Next makes the server use answer instead of [Succeed] for one valid request.
func (s *Server) Next(answer Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = append(s.next, answer)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	r, err := parse(raw)
	answer := Succeed
	s.mu.Lock()
	s.requests = append(s.requests, r)
	switch {
	case raw.Method != http.MethodPost || r.Path != "/v1/images/generations" && !r.edits():
		answer = Fail(http.StatusNotFound, "unknown_url", "Unknown request URL.")
	case r.Authorization != "Bearer "+s.key:
		answer = Fail(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+r.Authorization)
	case err != nil:
		answer = Fail(http.StatusBadRequest, "invalid_value", err.Error())
	case len(s.next) > 0:
		answer = s.next[0]
		s.next = s.next[1:]
	}
	s.mu.Unlock()
	answer(w, r)
}

type object = map[string]any

// Fail answers with an error of the API.
func Fail(status int, code, message string) Answer {
	return func(w http.ResponseWriter, _ Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		details := object{"code": code, "message": message, "param": nil, "type": "invalid_request_error"}
		_ = json.NewEncoder(w).Encode(object{"error": details})
	}
}

// Succeed answers with [Picture] 1 to n.
func Succeed(w http.ResponseWriter, r Request) {
	var pictures [][]byte
	for i := range r.number("n", 1) {
		pictures = append(pictures, Picture(r.Fields["output_format"], i+1))
	}
	Send(pictures...)(w, r)
}

// Send answers with pictures, as JSON or as the stream that was asked for.
func Send(pictures ...[]byte) Answer {
	return func(w http.ResponseWriter, r Request) {
		if r.Fields["stream"] == "true" {
			Partials(w, r)
			r.event(w, "completed", object{"b64_json": pictures[0], "usage": usage()})
			return
		}
		var data []object
		for i, picture := range pictures {
			data = append(data, object{"b64_json": picture, "revised_prompt": fmt.Sprintf("revised %d", i+1)})
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object{"created": 1, "data": data, "usage": usage()})
	}
}

// Partials begins a stream, and sends its previews.
func Partials(w http.ResponseWriter, r Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for i := range r.number("partial_images", 0) {
		r.event(w, "partial_image", object{"b64_json": Picture("png", 20+i), "partial_image_index": i})
	}
}

func (r Request) event(w http.ResponseWriter, kind string, fields object) {
	family := "image_generation."
	if r.edits() {
		family = "image_edit."
	}
	fields["type"] = family + kind
	fields["created_at"] = 1
	defaults := map[string]string{"background": "auto", "output_format": "png", "quality": "auto", "size": "auto"}
	for name, fallback := range defaults {
		fields[name] = cmp.Or(r.Fields[name], fallback)
	}
	data, _ := json.Marshal(fields)
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", family+kind, data)
	_ = http.NewResponseController(w).Flush()
}

func usage() object {
	return object{
		"input_tokens":         1,
		"output_tokens":        1,
		"total_tokens":         2,
		"input_tokens_details": object{"image_tokens": 0, "text_tokens": 1},
	}
}
