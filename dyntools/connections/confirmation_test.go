package connections

import "testing"

func TestApprovalIsOnUnlessItIsTurnedOff(t *testing.T) {
	for approval, want := range map[*bool]bool{nil: true, new(true): true, new(false): false} {
		connection := must(NewSet().Add(Config{Name: "shop", Type: APIKey, Approval: approval}))
		if got := connection.Confirms(); got != want {
			t.Errorf("Confirms is %v, want %v", got, want)
		}
	}
}
