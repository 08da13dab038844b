package console

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// ErrNoAnswer says that the person skipped a question. If their input has ended,
// the error also matches [io.EOF].
var ErrNoAnswer = errors.New("no answer")

// errGoBack says that the person has left an edit, and is to be asked again.
var errGoBack = errors.New("go back")

// Prompter asks one question at a time.
type Prompter struct {
	in    *os.File
	lines *bufio.Reader
	out   io.Writer
	// skipVerb says what giving no answer does, such as "skip" or "dismiss".
	skipVerb string
	// reading delivers the result of a read that is still in progress, and is nil if
	// there is none. A read from a terminal cannot be cancelled portably, so when a
	// prompt ends early, its read serves the next prompt or ends with the process.
	reading chan typed
	// asked says that a question has been shown.
	asked bool
}

type typed struct {
	line string
	err  error
}

// NewPrompter returns a Prompter on a terminal. skipVerb says what giving no answer
// does, such as "skip".
func NewPrompter(in *os.File, out io.Writer, skipVerb string) *Prompter {
	return &Prompter{in: in, lines: bufio.NewReader(in), out: out, skipVerb: skipVerb}
}

// Ask shows a question and hands the answer to submit. It asks again for as long
// as submit returns [protocol.InvalidInput], and gives up when ctx ends.
func (p *Prompter) Ask(ctx context.Context, question protocol.Interaction, submit func(protocol.Answer) error) error {
	if p.reading != nil || p.asked && (question.Kind == protocol.KindApproval || question.IsConfirmation()) {
		p.dropStale()
	}
	p.asked = true
	fmt.Fprint(p.out, Describe(question, p.out))
	for {
		answer, err := p.read(ctx, question)
		if err == nil {
			err = submit(answer)
		}
		wentBack := errors.Is(err, errGoBack)
		switch {
		case errors.Is(err, protocol.InvalidInput):
			fmt.Fprintln(p.out, "That does not fit:", Line(err.Error()))
		case !wentBack:
			return err
		}
		if wentBack || answer.Arguments != nil {
			p.dropStale()
			fmt.Fprintln(p.out, "The edit is dropped. This asks about the model's own arguments.")
		}
	}
}

// Confirm asks for a yes. Anything else is a no, and what was typed for an earlier question does not count.
func (p *Prompter) Confirm(ctx context.Context, question string) (bool, error) {
	if p.asked {
		p.dropStale()
	}
	p.asked = true
	line, err := p.readLine(ctx, Line(question)+" yes, or Enter to "+p.skipVerb)
	if errors.Is(err, ErrNoAnswer) {
		return false, nil
	}
	return err == nil && isOneOf(line, "y", "yes"), err
}

// dropStale discards input that was typed for an earlier question. It may be half an
// answer to a question that was then settled elsewhere. Or it may be the rest of a
// paste, in which a "y" must not approve the next call.
func (p *Prompter) dropStale() {
	discardInput(p.in)
	select {
	case <-p.reading:
		p.reading = nil
	default:
	}
	if p.reading == nil {
		p.lines.Reset(p.in)
	}
}

func (p *Prompter) read(ctx context.Context, question protocol.Interaction) (answer protocol.Answer, err error) {
	answer.Action = protocol.Submit
	switch {
	case question.Kind == protocol.KindApproval:
		return p.readApproval(ctx, question)
	case question.IsConfirmation():
		answer, err = p.readConfirmation(ctx)
		if answer.Action == protocol.Submit {
			answer.Value = []byte("{}")
		}
	case question.Kind == protocol.KindForm:
		answer.Value, err = p.readForm(ctx, Fields(question.Schema))
	default:
		answer.Value, err = p.readText(ctx, question.Choices)
	}
	return answer, err
}

// readApproval offers to remember and to edit only where the question allows that. The question
// itself has said what remembering covers.
func (p *Prompter) readApproval(ctx context.Context, question protocol.Interaction) (protocol.Answer, error) {
	choices := "yes, no [REASON]"
	if question.CanRemember() {
		choices = "yes, always (in this thread), no [REASON]"
	}
	if question.Approval != nil {
		choices += ", edit"
	}
	line, err := p.readLine(ctx, "Approve? "+choices+", or Enter to "+p.skipVerb)
	switch {
	case err != nil:
		return protocol.Answer{}, err
	case isOneOf(line, "e", "edit") && question.Approval != nil:
		return p.readEdit(ctx, question)
	case isOneOf(line, "always") && !question.CanRemember():
		const alone = "this approval cannot be remembered; yes approves this call alone"
		return protocol.Answer{}, protocol.Errorf(protocol.InvalidInput, alone)
	}
	return decide(line, "y", "yes", "always")
}

func (p *Prompter) readConfirmation(ctx context.Context) (protocol.Answer, error) {
	line, err := p.readLine(ctx, "Confirm? yes, no [REASON], or Enter to "+p.skipVerb)
	if err != nil {
		return protocol.Answer{}, err
	}
	return decide(line, "y", "yes")
}

// decide takes a line as a yes only if it holds nothing else. Further words may
// state a condition, which nothing would enforce, so the person is then asked again.
func decide(line string, yes ...string) (protocol.Answer, error) {
	word, reason, _ := strings.Cut(line, " ")
	switch {
	case isOneOf(line, yes...):
		return protocol.Answer{Action: protocol.Submit, Remember: isOneOf(line, "always")}, nil
	case isOneOf(strings.TrimRight(word, ",:."), yes...):
		return protocol.Answer{}, protocol.Errorf(protocol.InvalidInput, "say yes by itself, or no with your note")
	case isOneOf(strings.TrimRight(word, ",:."), "n", "no"):
		reason = strings.ToValidUTF8(strings.TrimSpace(reason), "\uFFFD")
		return protocol.Answer{Action: protocol.Deny, Reason: reason}, nil
	}
	return protocol.Answer{}, ErrNoAnswer
}

func (p *Prompter) readText(ctx context.Context, choices []string) ([]byte, error) {
	line, err := p.readAnswer(ctx, "Answer")
	return quote(Pick(choices, line)), err
}

// Pick returns the choice that [Describe] shows under a number, and any other
// reply as it is.
func Pick(choices []string, reply string) string {
	if n, _ := strconv.Atoi(reply); numbered(choices) && n >= 1 && n <= len(choices) {
		return choices[n-1]
	}
	return reply
}

// numbered reports whether the choices can be picked by number. They cannot if one
// of them is a number itself.
func numbered(choices []string) bool {
	return !slices.ContainsFunc(choices, func(choice string) bool {
		_, err := strconv.ParseFloat(choice, 64)
		return err == nil
	})
}

func (p *Prompter) readForm(ctx context.Context, fields []Field) ([]byte, error) {
	if len(fields) == 0 {
		line, err := p.readAnswer(ctx, "A JSON object")
		return Field{}.value(line), err
	}
	var members []string
	for _, field := range fields {
		line, err := p.readField(ctx, field)
		if err != nil {
			return nil, err
		}
		if line != "" {
			members = append(members, fmt.Sprintf("%s:%s", quote(field.Name), field.value(line)))
		}
	}
	if members == nil { // Pressing only Enter must never submit an answer.
		line, err := p.readAnswer(ctx, "Send the form with nothing filled in? yes")
		if !isOneOf(line, "y", "yes") {
			return nil, cmp.Or(err, ErrNoAnswer)
		}
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

func (p *Prompter) readField(ctx context.Context, field Field) (string, error) {
	if field.Optional {
		return p.readLine(ctx, Line(field.Name)+", or Enter to leave it out")
	}
	return p.readAnswer(ctx, Line(field.Name))
}

// readAnswer is readLine for a line that must not be empty.
func (p *Prompter) readAnswer(ctx context.Context, label string) (string, error) {
	line, err := p.readLine(ctx, label+", or Enter to "+p.skipVerb)
	if err == nil && line == "" {
		err = ErrNoAnswer
	}
	return line, err
}

// fullLine is the longest line, with its newline, that a Linux terminal delivers. It
// silently drops the rest. Other systems refuse further keys, which the person notices.
const fullLine = 4096

// readLine returns a line that was ended with Enter, without space around it.
func (p *Prompter) readLine(ctx context.Context, label string) (string, error) {
	for {
		line, err := p.readTyped(ctx, label)
		if len(line) != fullLine {
			return strings.TrimSpace(line), err
		}
		fmt.Fprintf(p.out, "A terminal cuts a line at %d bytes. "+
			"Type a shorter one, or give it to `toolsidecar answer`.\n", fullLine-1)
	}
}

func (p *Prompter) readTyped(ctx context.Context, label string) (string, error) {
	fmt.Fprint(p.out, label, ": ")
	if p.reading == nil {
		reading := make(chan typed, 1)
		p.reading = reading
		go func() {
			line, err := p.lines.ReadString('\n')
			reading <- typed{line, err}
		}()
	}
	select {
	case <-ctx.Done():
		fmt.Fprintln(p.out)
		return "", ctx.Err()
	case got := <-p.reading:
		p.reading = nil
		if got.err != nil {
			fmt.Fprintln(p.out)
			if !errors.Is(got.err, io.EOF) || !IsTerminal(p.in) { // It was not a person's Ctrl-D.
				return "", errors.New("the terminal has closed")
			}
			return "", errors.Join(ErrNoAnswer, io.EOF)
		}
		return got.line, nil
	}
}
