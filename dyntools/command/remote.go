package command

import (
	"fmt"
	"slices"
	"strings"

	sh "mvdan.cc/sh/v3/syntax"
)

// firstMark is the first of the private-use characters that stand for the
// placeholders of a command line while it is parsed.
const firstMark = '\U000F0000'

// remoteLine is the command line that a program such as ssh makes of its words.
type remoteLine struct {
	// text has the mark firstMark+i for slots[i].
	text  string
	slots []*slot
	// spans says where in text each word lies.
	spans []span
	// quotings has an entry for each slot whose value can be quoted.
	quotings map[*slot]quoting
	// lists are the runs of shell words from which any may be dropped: the
	// arguments of a command, or the items of a loop.
	lists    [][]*sh.Word
	commands []*sh.CallExpr
}

type span struct{ start, end uint }

// quoteFor has the values in words quoted for the shell to which program hands
// them, and reads the commands that this shell will run.
func (s scope) quoteFor(program string, words []word) error {
	isWholeCommand := len(words) == 1 && words[0].isPaddedPlaceholder(" \t\r\n")
	if isWholeCommand && words[0].freeName() == "" && !words[0].isSingle() {
		words[0].requireSingle(program) // with no command, the shell runs its stdin
	}
	if isWholeCommand || len(slotsOf(words)) == 0 {
		return nil
	}
	line := joinWords(words)
	parsed, parseErr := parseShell(line.text)
	if parseErr == nil {
		sh.Walk(parsed, line.visit)
	}
	for _, slot := range line.slots {
		if err := line.setQuoting(slot, program); err != nil {
			return err
		}
	}
	for i, w := range words {
		if !w.isSingle() && !line.mayDrop(line.spans[i]) {
			w.requireSingle(program)
		}
	}
	remote := s.elsewhere()
	remote.lenient = true
	for _, command := range line.commands {
		if err := remote.readCommand(line.wordsOf(command)); err != nil {
			return err
		}
	}
	return nil
}

func joinWords(words []word) *remoteLine {
	line := &remoteLine{quotings: map[*slot]quoting{}}
	for _, w := range words {
		var text string
		for _, p := range w.parts {
			text += strings.Map(hideMark, p.literal)
			if p.slot != nil {
				text += string(firstMark + rune(len(line.slots)))
				line.slots = append(line.slots, p.slot)
			}
		}
		text = strings.TrimLeft(text, " ")
		start := len(line.text)
		line.spans = append(line.spans, span{uint(start), uint(start + len(strings.TrimRight(text, " ")))})
		line.text += text + " "
	}
	return line
}

// hideMark replaces a character of the config that could be mistaken for a placeholder's mark.
func hideMark(r rune) rune { return min(r, firstMark-1) }

// visit records the quoting of each placeholder that stands where quotes keep a value from
// being read as code. It skips places with other rules, such as arithmetic and here-documents,
// so setQuoting refuses free text there.
func (l *remoteLine) visit(node sh.Node) bool {
	switch node := node.(type) {
	case *sh.CallExpr:
		l.noteWords(node.Args...)
		if len(node.Args) > 0 {
			l.commands = append(l.commands, node)
			l.lists = append(l.lists, node.Args[1:])
		}
	case *sh.WordIter:
		l.noteWords(node.Items...)
		l.lists = append(l.lists, node.Items)
	case *sh.CaseClause:
		l.noteWords(node.Word)
	case *sh.Assign:
		if node.Name != nil && node.Value != nil {
			l.noteWords(node.Value)
		}
	case *sh.Redirect:
		if node.Op == sh.Hdoc || node.Op == sh.DashHdoc || node.Op == sh.DplOut {
			return false
		}
		l.noteWords(node.Word)
	case *sh.DeclClause: // declare -i and its like evaluate what they assign
		return node.Variant.Value == "export"
	case *sh.CmdSubst:
		return !node.Backquotes
	case *sh.ParamExp, *sh.ArithmExp, *sh.ArithmCmd, *sh.LetClause, *sh.TestClause, *sh.CStyleLoop:
		return false
	}
	return true
}

func (l *remoteLine) noteWords(words ...*sh.Word) {
	for _, w := range words {
		l.noteParts(w.Parts, unquoted)
	}
}

func (l *remoteLine) noteParts(parts []sh.WordPart, q quoting) {
	for _, part := range parts {
		switch part := part.(type) {
		case *sh.Lit:
			l.noteText(part.Value, q)
		case *sh.SglQuoted:
			if !part.Dollar {
				l.noteText(part.Value, singleQuoted)
			}
		case *sh.DblQuoted:
			l.noteParts(part.Parts, doubleQuoted)
		}
	}
}

func (l *remoteLine) noteText(text string, q quoting) {
	for _, r := range text {
		if r < firstMark {
			continue
		}
		// A backslash, a $ or a variable's name would join with what is put after it.
		before, _, _ := strings.Cut(l.text, string(r))
		beforeName := strings.TrimRightFunc(before, func(r rune) bool { return sh.ValidName("_" + string(r)) })
		if q == singleQuoted || !strings.HasSuffix(before, `\`) && !strings.HasSuffix(beforeName, "$") {
			l.quotings[l.slots[r-firstMark]] = q
		}
	}
}

func (l *remoteLine) setQuoting(s *slot, program string) error {
	q, quotable := l.quotings[s]
	if quotable {
		s.quotings = append(s.quotings, q)
	} else if !s.Closed {
		return fmt.Errorf("{%s} cannot be quoted for the shell that %s hands it to. It must be in a plain word "+
			"of a well-formed command line: not after $ or \\, nor in backquotes, ${...}, [[...]], arithmetic, "+
			"a here-document or a comment", s.name, program)
	}
	return nil
}

// mayDrop reports whether the line keeps its shape without the text in that span.
func (l *remoteLine) mayDrop(s span) bool {
	return slices.ContainsFunc(l.lists, func(list []*sh.Word) bool {
		starts := slices.ContainsFunc(list, func(w *sh.Word) bool { return w.Pos().Offset() == s.start })
		ends := slices.ContainsFunc(list, func(w *sh.Word) bool { return w.End().Offset() == s.end })
		return starts && ends
	})
}

// wordsOf returns the words that the shell passes to a command, and notes the
// placeholders that start one.
func (l *remoteLine) wordsOf(command *sh.CallExpr) []word {
	var words []word
	operands := false
	for i, argument := range command.Args {
		text, expands := unquote(argument.Parts, unquoted)
		w := l.split(text)
		w.index = i
		w.expands = expands
		if len(w.parts) > 0 && w.parts[0].slot != nil {
			w.parts[0].slot.startsWord = !operands
		}
		operands = operands || text == "--"
		words = append(words, w)
	}
	return words
}

// split makes a word of a text with marks.
func (l *remoteLine) split(text string) word {
	var w word
	for _, r := range text {
		last := len(w.parts) - 1
		switch {
		case r >= firstMark:
			s := l.slots[r-firstMark]
			w.parts = append(w.parts, part{slot: s})
			w.text += "{" + s.name + "}"
			continue
		case last >= 0 && w.parts[last].slot == nil:
			w.parts[last].literal += string(r)
		default:
			w.parts = append(w.parts, part{literal: string(r)})
		}
		w.text += string(r)
	}
	return w
}
