package protocol

// Verdict is what a rule says of a call.
type Verdict string

// The verdicts, from the mildest to the strictest.
const (
	VerdictAllow Verdict = "allow" // it runs, and nobody is asked
	VerdictAsk   Verdict = "ask"   // a person must approve this very call
	VerdictDeny  Verdict = "deny"  // it does not run
)

// Ruling is the verdict of the rule that has decided about a call.
type Ruling struct {
	Verdict Verdict `json:"verdict" jsonschema:"enum=allow,enum=ask,enum=deny"`
	// Rule tells a person which rule it was, such as `rule 1 (env = "staging")`.
	Rule   string `json:"rule"`
	Reason string `json:"reason,omitempty"`
}
