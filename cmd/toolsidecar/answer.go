package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

type answerFlags struct {
	*setup
	deny, dismiss, remember bool
	reason                  string
	arguments               nonEmpty
}

func newAnswer() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "answer ID [VALUE]",
		Short: "Answer a question, or approve a call",
		Long: `Answer a question that 'toolsidecar inbox' shows, under any agent. With no VALUE,
approve a call.

VALUE is plain text or a choice's number for a text question, and a JSON object for a
form. Put -- before one that starts with a dash. The answer is only recorded: the
process that holds the call acts on it, or else the next one that serves its thread.
If the answer is refused, the exit code is 1.

--arguments approves a call with other arguments. They replace all of the model's, so
repeat those that should stay.`,
		Example: `  toolsidecar answer ID
  toolsidecar answer ID eu-west
  toolsidecar answer ID '{"replicas": 3}'
  toolsidecar answer ID --arguments '{"service": "api", "env": "staging"}'
  toolsidecar answer ID --deny --reason "not on a Friday"`,
		Args: argsBetween(1, 2),
	}
	f := &answerFlags{setup: addSetup(cmd)}
	cmd.Flags().BoolVar(&f.deny, "deny", false, "refuse the request")
	cmd.Flags().BoolVar(&f.dismiss, "dismiss", false, "close the question without an answer")
	cmd.Flags().StringVar(&f.reason, "reason", "", "the `TEXT` that tells the tool and the model why")
	cmd.Flags().BoolVar(&f.remember, "remember", false, "also approve the thread's later calls that the question names")
	cmd.Flags().Var(&f.arguments, "arguments", "approve the call with this `JSON` object as its arguments; - reads stdin")
	cmd.ValidArgsFunction = firstArgument(f.completeInteraction)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkRefusalIsNotValue(cmd.Flags()); err != nil {
			return err
		}
		answer, err := f.answer(args[1:])
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		return f.withAllAgents(ctx, func(rt *dyntools.Runtime) error { return f.run(ctx, rt, answer, args) })
	}
	return cmd
}

// recordConfiguredSecrets tells the state about the secrets in the variables and
// files of the config's connections. An answer that contains one is then refused,
// even if no other process has seen that secret. A broken config must not keep a
// question from being answered, so a failure is only logged.
func (s *setup) recordConfiguredSecrets(ctx context.Context) {
	log := s.logger()
	cfg, err := s.load()
	if err != nil {
		log.Debug().Err(err).Msg("the answer is checked without the config")
		return
	}
	set, options := s.connections(cfg)
	if set == nil {
		return
	}
	toolset := set.Toolset(options)
	_, err = toolset.Open(ctx)
	err = errors.Join(err, s.secrets.RecordDigests(options.State), toolset.Close(ctx))
	if err != nil {
		log.Warn().Err(err).Msg("a secret of the config may not be recognized in an answer")
	}
}

// checkRefusalIsNotValue fails if --deny or --dismiss was taken as the value of the
// flag before it, as in "--reason $UNSET --deny". Such a line would approve the call.
func checkRefusalIsNotValue(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if value := flag.Value.String(); value == "--deny" || value == "--dismiss" {
			err = usagef("--%s has no value before %s", flag.Name, value)
		}
	})
	return err
}

// answer returns all of the answer but its value, which depends on the question.
func (f *answerFlags) answer(values []string) (protocol.Answer, error) {
	action, err := f.action(values)
	answer := protocol.Answer{Action: action, Reason: f.reason, Remember: f.remember}
	if err != nil || f.arguments == "" {
		return answer, err
	}
	if answer.Arguments, err = readArguments(string(f.arguments), defaultArgumentBytes); err != nil {
		return answer, usageError{err}
	}
	if jsontext.Value(answer.Arguments).Kind() != '{' { // With null, the model's arguments would be approved.
		return answer, usagef(`--arguments takes a JSON object, as in '{"name": "value"}'`)
	}
	return answer, nil
}

func (f *answerFlags) action(values []string) (protocol.Action, error) {
	switch {
	case f.deny && f.dismiss:
		return "", usagef("give --deny or --dismiss, not both")
	case !f.deny && !f.dismiss:
		return protocol.Submit, nil
	case len(values) > 0:
		return "", usagef("--deny and --dismiss take no VALUE; say why with --reason")
	case f.arguments != "":
		return "", usagef("--arguments approves the call, so it cannot go with --deny or --dismiss")
	case f.remember:
		return "", usagef("only an approval can be remembered, not a refusal")
	case f.deny:
		return protocol.Deny, nil
	}
	return protocol.Dismiss, nil
}

func (f *answerFlags) run(ctx context.Context, rt *dyntools.Runtime, answer protocol.Answer, args []string) error {
	question, err := rt.Interaction(args[0]).Wait(ctx)
	if err != nil {
		return err
	}
	if f.remember && question.Kind != protocol.KindApproval {
		return fmt.Errorf("only an approval can be remembered, and this is a %s question", question.Kind)
	}
	if answer.Arguments != nil && question.Kind != protocol.KindApproval {
		return fmt.Errorf("only an approval takes --arguments, and this is a %s question: give a VALUE", question.Kind)
	}
	if answer.Action == protocol.Submit && question.Kind == protocol.KindApproval && f.reason != "" {
		// The reason may state a condition, which nothing would enforce. Or the person forgot --deny.
		return errors.New("an approval takes no --reason: leave it out to approve, or add --deny to refuse")
	}
	if answer.Action == protocol.Submit {
		answer.Value, err = valueFor(question, args[1:])
		if err != nil {
			return err
		}
	}
	f.recordConfiguredSecrets(ctx)
	isNew, err := f.recordAnswer(ctx, rt, question, answer)
	if err != nil || !isNew || answer.Arguments == nil {
		return err
	}
	return f.reportEdit(ctx, rt, question, answer)
}

// valueFor turns the VALUE argument, if there is one, into the JSON that the question expects.
func valueFor(question protocol.Interaction, values []string) (json.RawMessage, error) {
	switch kind := question.Kind; {
	case kind == protocol.KindApproval && len(values) > 0: // The VALUE "no" must not approve.
		return nil, errors.New("an approval takes no VALUE: leave it out to approve, or refuse with --deny")
	case kind == protocol.KindApproval:
		return nil, nil
	case len(values) == 0:
		return nil, fmt.Errorf("this is a %s question, not an approval: give a VALUE, --deny or --dismiss", kind)
	case kind == protocol.KindText:
		text, err := jsontext.AppendQuote(nil, console.Pick(question.Choices, values[0]))
		if err != nil {
			return nil, errors.New("the VALUE is not UTF-8")
		}
		return text, nil
	}
	form, err := parseJSON([]byte(values[0]))
	if err != nil {
		return nil, fmt.Errorf("the VALUE for a form must be a JSON object: %w", err)
	}
	return form, nil
}

// recordAnswer stores an answer under the user's name, and prints what happens next.
// isNew is false if the question had that answer already.
func (s *setup) recordAnswer(
	ctx context.Context,
	rt *dyntools.Runtime,
	question protocol.Interaction,
	answer protocol.Answer,
) (isNew bool, err error) {
	answer.By = userName()
	resolved, err := rt.Answer(protocol.ResolveParams{ID: question.ID, Answer: answer}).Wait(ctx)
	if err != nil {
		return false, err
	}
	isNew = resolved.Outcome == protocol.Accepted
	note := "accepted"
	switch {
	case !isNew:
		note = "already accepted"
	case question.Detached && strings.HasPrefix(question.CallID, freshCallPrefix):
		note += "; no process holds the call, so to go on, repeat its command with --call-id " +
			shellWord(question.CallID)
	case question.Detached:
		note += "; no process holds the call, so it goes on when its host resumes the thread or sends the call again"
	}
	switch {
	case resolved.Note != "":
		return isNew, printLines(note, "Note: "+resolved.Note+".")
	case isNew && answer.Remember && question.CanRemember():
		return isNew, printLines(note,
			"Remembered for the rest of this thread: "+question.Approval.Covers,
			"To see or end that: toolsidecar approvals"+agentFlag(question.Agent)+s.stateFlag())
	}
	return isNew, printLines(note)
}

// agentFlag returns the flag that picks an agent, with a space before it. The default agent needs none.
func agentFlag(agent string) string {
	if agent == defaultAgent {
		return ""
	}
	return flagText("agent", nonEmpty(agent))
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), fmt.Sprint("uid ", os.Getuid()))
}

// answerCommand returns the command line that answers a question in this state file.
func (s *setup) answerCommand(question protocol.Interaction) string {
	command := "toolsidecar answer " + shellWord(question.ID)
	if question.Kind != protocol.KindApproval {
		command += " VALUE"
	}
	return command + s.answerFlags()
}

// answerFlags returns the flags that select this state file and agent, each with a
// space before it. The path is absolute because the person types the flags in
// another terminal, which has its own working folder and variables.
func (s *setup) answerFlags() (flags string) {
	if state := s.namedState(); state != "" {
		if absolute, err := filepath.Abs(state); err == nil {
			state = absolute
		}
		flags += " --state " + shellWord(state)
	}
	return flags + agentFlag(string(s.agent))
}
