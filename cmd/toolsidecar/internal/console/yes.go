package console

import (
	"context"
	"errors"
)

// YesOrNo asks a question of the command's own. Only a plain yes is one: Enter and Ctrl-D say no.
func (p *Prompter) YesOrNo(ctx context.Context, question string) (bool, error) {
	line, err := p.readLine(ctx, Line(question)+" yes, or Enter to "+p.skipVerb)
	if errors.Is(err, ErrNoAnswer) {
		return false, nil
	}
	return err == nil && isOneOf(line, "y", "yes"), err
}
