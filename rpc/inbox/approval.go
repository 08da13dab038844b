package inbox

import (
	"net/http"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const approvalsPerPage = 20

// approvals lists the remembered approvals, oldest first.
func (h *handler) approvals(r request, p *page) (string, error) {
	params := protocol.ApprovalListParams{ListParams: p.listParams(approvalsPerPage)}
	list, err := h.rt.Approvals(params).Wait(r.Context())
	p.Title = "Remembered approvals"
	p.Next = list.NextCursor
	p.Data = list.Approvals
	return "approvals", err
}

func (h *handler) revoke(w http.ResponseWriter, r request) error {
	// A path's segment is never empty, so the filter never picks all.
	revoked, err := h.rt.RevokeApprovals(protocol.ApprovalFilter{ID: r.PathValue("id")}).Wait(r.Context())
	if err != nil {
		return err
	}
	if len(revoked) == 0 {
		return done(w, "That approval had already ended.")
	}
	return done(w, "Revoked. The next such call will ask again.")
}
