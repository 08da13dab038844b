package proxy

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

type initializeParams struct {
	ClientInfo   protocol.Peer `json:"clientInfo"`
	Capabilities struct {
		ExperimentalAPI bool     `json:"experimentalApi"`
		OptOut          []string `json:"optOutNotificationMethods"`
	} `json:"capabilities"`
}

// initializeLocked asks Codex for what the proxy needs, and mutes what the
// client would not have been sent.
func (s *session) initializeLocked(f wire.Frame) {
	params, err := paramsOf[initializeParams](f)
	if err != nil {
		s.toCodex.Put(f.Line)
		return
	}
	asked := params.Capabilities
	kept := slices.DeleteFunc(slices.Clone(asked.OptOut), observed)
	s.toCodex.Put(editParams(f, func(params object) bool {
		return params.edit("capabilities", func(capabilities object) bool {
			capabilities["experimentalApi"] = jsontext.Value("true")
			if len(kept) < len(asked.OptOut) {
				capabilities["optOutNotificationMethods"] = wire.Encode(kept)
			}
			return !asked.ExperimentalAPI || len(kept) < len(asked.OptOut)
		})
	}))
	s.awaited[wire.Key(f.ID)] = func(response wire.Frame) {
		if !accepted(response) { // Codex refuses a second initialize.
			return
		}
		version, known := versionIn(response)
		s.version = version
		s.reportsSteps = known && !version.before(reportsStepsSince)
		s.client = cmp.Or(protocol.Printable(params.ClientInfo.Name), s.client)
		s.oneTurn = s.oneTurn || params.ClientInfo.Name == execClient
		if !asked.ExperimentalAPI {
			asked.OptOut = append(asked.OptOut, experimentalNotifications()...)
		}
		for _, method := range asked.OptOut {
			s.muted[method] = true
		}
	}
}

// experimentalNotifications are those that Codex keeps from a client that has not
// asked for its experimental API. Those that only follow an experimental request are left out.
func experimentalNotifications() []string {
	return []string{
		methodSettingsUpdated, methodReadStateChanged, "thread/prediction/updated", "thread/queue/changed",
		"project/changed", "thread/project/updated", "thread/environment/connected", "thread/environment/disconnected",
		"autoApprovalReview/strictReviewRequired", "turn/moderationMetadata",
	}
}
