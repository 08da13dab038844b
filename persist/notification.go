package persist

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// A notification is stored in the same commit as what it tells of, so a crash loses neither without
// the other. It goes to the targets of the process that last held the call, whichever process makes
// that commit. Any process that knows a target may send it, and removes it only once it has arrived.

// Subscriptions map each target of notifications to the topics that it wants. A target is a
// digest, since its address may be a secret.
type Subscriptions map[string][]protocol.Topic

// NotificationTable holds the notifications that have not arrived.
type NotificationTable interface {
	// Subscriptions returns those of the process that last held a call.
	Subscriptions(call int64) Subscriptions
	// AddNotification keeps one for as long as an open question lasts.
	AddNotification(target string, notification protocol.Notification)
}

// notifyOfEnd tells of a job that has ended, and of an effect whose outcome is unknown.
func (tx *transaction) notifyOfEnd(before, after *Record) {
	var topics []protocol.Topic
	if after.isEndedJob() && !before.isEndedJob() {
		topics = append(topics, protocol.TopicJob)
	}
	if after.Started && after.State == protocol.CallUnknown && before.State != protocol.CallUnknown {
		topics = append(topics, protocol.TopicUnknown)
	}
	if len(topics) > 0 {
		tx.notify(after, nil, topics...)
	}
}

func (r *Record) isEndedJob() bool { return r.Job.Promoted && r.State.Ended() }

// maxNotifiedTitle is how many characters of a question a notification has.
const maxNotifiedTitle = 500

func (tx *transaction) notifyOfQuestion(r *Record, i Interaction) {
	title := fmt.Sprintf("%.*s", maxNotifiedTitle, i.Title)
	if len(title) < len(i.Title) {
		title += "…"
	}
	tx.notify(r, &protocol.NotifiedQuestion{ID: i.ID, Kind: i.Kind, Title: title}, protocol.TopicQuestion)
}

// notify gives each target one notification, under the first of the topics that it wants.
func (tx *transaction) notify(r *Record, question *protocol.NotifiedQuestion, topics ...protocol.Topic) {
	subscriptions := tx.Subscriptions(r.ID)
	if len(subscriptions) == 0 {
		return
	}
	notification := protocol.Notification{
		ID:        "msg_" + strings.ToLower(rand.Text()),
		Timestamp: r.MovedAt,
		Data: protocol.NotificationData{
			Agent:    r.Agent,
			ThreadID: r.ThreadID,
			CallID:   r.CallID,
			Tool:     r.Tool,
			Entry:    r.EntryID(),
			State:    r.State,
			Reason:   r.Reason,
			Question: question,
		},
	}
	if r.IsJob() {
		notification.Data.Job = r.Job.ID
	}
	for _, target := range slices.Sorted(maps.Keys(subscriptions)) {
		isWanted := func(topic protocol.Topic) bool { return slices.Contains(subscriptions[target], topic) }
		if i := slices.IndexFunc(topics, isWanted); i >= 0 {
			notification.Type = topics[i]
			tx.AddNotification(target, notification)
		}
	}
}

// TakeNotification makes this process the sender of one of a target's notifications, of any agent,
// that no other live process is sending. It takes the oldest that has never failed, or else the one
// whose last failure is longest ago. So one that is always refused keeps no other waiting.
type TakeNotification struct {
	command
	Target string
	// Untried leaves those that have failed.
	Untried bool

	// Seq is 0 if there was none.
	Seq          int64
	Notification protocol.Notification
	// Failed says that an earlier try has failed.
	Failed bool
}

// SettleNotification removes a notification that has arrived, or else lets any process try it again.
type SettleNotification struct {
	command
	Seq     int64
	Arrived bool
}
