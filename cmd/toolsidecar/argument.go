package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
)

// argsBetween is cobra.RangeArgs with error messages that show the command's usage line.
func argsBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch flag := slices.IndexFunc(args, looksLikeFlag); {
		case len(args) > most && flag >= 0 && cmd.DisableFlagParsing:
			return fmt.Errorf("unknown flag: %s", args[flag])
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("too many arguments; put quotes around one that has spaces: %s", cmd.UseLine())
		}
		return nil
	}
}

func looksLikeFlag(word string) bool {
	return regexp.MustCompile(`^--?[A-Za-z][\w-]*(=|$)`).MatchString(word)
}

// flagLength returns how many of the first words belong to one of the command's own
// flags: 1, or 2 if the value is a word of its own. It returns 0 for any other word.
func flagLength(flags *pflag.FlagSet, words []string) int {
	name, dashed := strings.CutPrefix(words[0], "--")
	name, _, joined := strings.Cut(name, "=")
	flag := flags.Lookup(name)
	switch {
	case words[0] == "-h" || dashed && name == "help":
		if command.Inside() { // A tool's script would mistake the help text and exit code 0 for an answer.
			return 0
		}
		return 1
	case !dashed || flag == nil:
		return 0
	case joined || flag.NoOptDefVal != "":
		return 1
	}
	return min(2, len(words))
}

// runWithOtherWords makes cmd parse its own flags and pass all other words to run.
// Cobra alone would refuse a word that starts with a dash. The command's flags end
// at "--". Unless mixed is true, they also end at the first other word.
func runWithOtherWords(cmd *cobra.Command, mixed bool, run func(words []string) error) {
	cmd.DisableFlagParsing = true
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		own, others := splitWords(cmd.Flags(), words, mixed)
		if err := cmd.Flags().Parse(own); err != nil {
			return usageError{err}
		}
		if help, _ := cmd.Flags().GetBool("help"); help {
			return cmd.Help()
		}
		return run(others)
	}
}

func splitWords(flags *pflag.FlagSet, words []string, mixed bool) (own, others []string) {
	for len(words) > 0 {
		switch n := flagLength(flags, words); {
		case n > 0:
			own = append(own, words[:n]...)
			words = words[n:]
		case words[0] == "--":
			return own, append(others, words[1:]...)
		case !mixed:
			return own, words
		default:
			others = append(others, words[0])
			words = words[1:]
		}
	}
	return own, others
}

// shellWord quotes a word, if it needs that, for a command line that is shown to a person.
func shellWord(word string) string {
	if plain, _ := regexp.MatchString(`^[\w./:-]+$`, word); plain {
		return word
	}
	return console.Line("'" + strings.ReplaceAll(word, "'", `'\''`) + "'")
}
