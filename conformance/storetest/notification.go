package storetest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func notificationTests() []test {
	return []test{
		eachTargetHearsOnceOfItsTopics,
		notificationFollowsTheCallWhoeverWrites,
		notificationHasOneLiveSender,
		failedNotificationGoesLast,
	}
}

func subscribed(o *Options) {
	o.Subscriptions = persist.Subscriptions{"all": protocol.Topics(), "unknown": {protocol.TopicUnknown}}
}

// receive takes all of a target's notifications, and describes each as "topic:callId".
func (p *Process) receive(target string) string {
	p.t.Helper()
	var received []string
	take := &persist.TakeNotification{Target: target}
	for Get(p, take).Seq != 0 {
		received = append(received, fmt.Sprintf("%s:%s", take.Notification.Type, take.Notification.Data.CallID))
		p.Do(&persist.SettleNotification{Seq: take.Seq, Arrived: true})
	}
	return strings.Join(received, " ")
}

func eachTargetHearsOnceOfItsTopics(t *testing.T, p *Process) {
	p = p.Peer(subscribed)
	p.Complete(Named("plain"))
	p.Ask(Named("asks"))
	p.Do(asJob(Named("job"))...)
	p.Finish(Named("job"))
	p.Deliver(Named("job"))
	p.Do(asJob(Named("stopped"))...)
	p.Start(Named("cut"))
	p.Start(readOnly(Named("harmless")))
	p.Do(Stopping(protocol.ReasonInterrupted, Named("asks"), Named("stopped"), Named("cut"), Named("harmless")))
	Equal(t, p.receive("all"), "question:asks job:job job:stopped unknown:cut")
	Equal(t, p.receive("unknown"), "unknown:stopped unknown:cut")
}

func notificationFollowsTheCallWhoeverWrites(t *testing.T, p *Process) {
	told := p.Peer(subscribed)
	told.Start(Named("told"))
	p.Start(Named("untold"))
	p.Ask(Named("moved"))
	told.Die()
	p = p.Successor()
	p.Reconcile()
	Equal(t, p.Peer(otherAgent).receive("all"), "unknown:told")

	heir := p.Peer(subscribed)
	heir.Claim(Named("moved"))
	heir.Do(Asking(Named("moved"), "again"))
	Equal(t, p.receive("all"), "question:moved")
}

func notificationHasOneLiveSender(t *testing.T, p *Process) {
	sender := p.Peer(subscribed)
	sender.Ask(Named("a"))
	first := Get(sender, &persist.TakeNotification{Target: "all"})
	Equal(t, first.Notification.Data.Question.ID, "a")
	Equal(t, p.receive("all"), "")
	sender.Die()
	Equal(t, Get(p, &persist.TakeNotification{Target: "all", Untried: true}).Notification, first.Notification)
}

func failedNotificationGoesLast(t *testing.T, p *Process) {
	p = p.Peer(subscribed)
	p.Ask(Named("a"))
	p.Do(&persist.SettleNotification{Seq: Get(p, &persist.TakeNotification{Target: "all"}).Seq})
	Equal(t, Get(p, &persist.TakeNotification{Target: "all", Untried: true}).Seq, 0)
	p.Ask(Named("b"))
	Equal(t, p.receive("all"), "question:b question:a")

	p.Ask(Named("old"))
	p.Later = Patience + time.Hour
	p.prune()
	Equal(t, p.receive("all"), "")
}
