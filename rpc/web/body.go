package web

import (
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

type toolList struct {
	Tools []tool `json:"tools"`
	Total int    `json:"total"`
}

type tool struct {
	Name         string              `json:"name"`
	Type         string              `json:"type"`
	SupportsInit bool                `json:"supports_init"`
	InitStatus   *protocol.InitState `json:"init_status"`
}

func newToolList(from protocol.ToolList) toolList {
	list := toolList{Tools: []tool{}, Total: from.Total}
	for _, t := range from.Tools {
		list.Tools = append(list.Tools, tool{t.Name, t.Type, t.SupportsInit, t.InitStatus})
	}
	return list
}

type job struct {
	ToolName    string             `json:"tool_name"`
	State       protocol.InitState `json:"state"`
	Href        string             `json:"href"`
	CreatedAt   time.Time          `json:"created_at"`
	StartedAt   *time.Time         `json:"started_at"`
	CompletedAt *time.Time         `json:"completed_at"`
	Message     string             `json:"message"`
	ErrorDetail *string            `json:"error_detail"`
	Progress    progress           `json:"progress"`
	Force       bool               `json:"force"`
}

type progress struct {
	DocumentsProcessed int `json:"documents_processed"`
	TotalDocuments     int `json:"total_documents"`
}

func newJob(j protocol.InitJob) job {
	return job{
		ToolName: j.Tool, State: j.State, Href: "/tools/" + url.PathEscape(j.Tool) + "/init",
		CreatedAt: j.CreatedAt, StartedAt: j.StartedAt, CompletedAt: j.CompletedAt,
		Message: j.Message, ErrorDetail: j.ErrorDetail, Progress: progress(j.Progress), Force: j.Force,
	}
}

// problem is an error in the form of RFC 9457.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func fail(w http.ResponseWriter, err error) {
	e := protocol.AsError(err)
	refuse(w, statusOf(e.Data.Kind), e.Message)
}

func statusOf(kind protocol.Kind) int {
	switch kind {
	case protocol.InvalidInput:
		return http.StatusBadRequest
	case protocol.NotFound:
		return http.StatusNotFound
	case protocol.Conflict:
		return http.StatusConflict
	case protocol.Busy:
		return http.StatusTooManyRequests
	case protocol.Fenced:
		return http.StatusServiceUnavailable
	case protocol.Timeout:
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}

func refuse(w http.ResponseWriter, status int, detail string) {
	send(w, status, "application/problem+json", problem{"about:blank", http.StatusText(status), status, detail})
}

func send(w http.ResponseWriter, status int, mediaType string, body any) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
