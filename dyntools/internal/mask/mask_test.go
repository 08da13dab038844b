package mask

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

func setOf(secrets ...string) *Set {
	var set Set
	for _, secret := range secrets {
		set.Add(secret)
	}
	return &set
}

func wantText(t *testing.T, set *Set, text, want string) {
	t.Helper()
	if got := set.Text(text); got != want {
		t.Errorf("Text(%q) = %q, want %q", text, got, want)
	}
}

func TestSetWithoutSecretsMasksNothing(t *testing.T) {
	var none *Set
	none.Add("secret")
	none.Rotate("source", "secret")
	none.Remove("secret")
	emptied := setOf("secret")
	emptied.Remove("secret", "never added")
	for _, set := range []*Set{none, {}, emptied, setOf("sec", " sec ")} {
		wantText(t, set, "a secret", "a secret")
		if set.Longest() != 0 || set.Forms() != nil || string(set.JSON([]byte(`"secret"`))) != `"secret"` {
			t.Errorf("Longest is %d, and Forms is %v", set.Longest(), set.Forms())
		}
	}
}

func TestTextMasksEveryForm(t *testing.T) {
	const secret = `p<ss "w/rd?>~`
	set := setOf(" " + secret + "\n")
	for _, form := range []string{
		secret,
		`p<ss \"w/rd?>~`,
		`p\u003css \"w/rd?\u003e~`,
		`p%3Css+%22w%2Frd%3F%3E~`,
		`p%3Css%20%22w%2Frd%3F%3E~`,
	} {
		wantText(t, set, "a "+form+".", "a [masked].")
		if !slices.Contains(set.Forms()[secret], form) || set.Longest() < len(form) {
			t.Errorf("Forms or Longest misses %q", form)
		}
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for _, prefix := range []string{"", "a", "ab", "user:"} {
			text := encoding.EncodeToString([]byte(prefix + secret + "!"))
			if !strings.Contains(set.Text(text), Placeholder) {
				t.Errorf("%q is not masked", text)
			}
		}
	}
}

func TestOverlappingSecretsShareAPlaceholder(t *testing.T) {
	set := setOf("abcdef", "defghi", "bcde")
	wantText(t, set, "-abcdefghi-", "-[masked]-")
	wantText(t, set, "abcdefabcdef", "[masked][masked]")
	wantText(t, set, "abcde", "a[masked]")
}

func TestRemoveUndoesOneAdd(t *testing.T) {
	set := setOf("secret", " secret ")
	set.Remove(" secret ")
	wantText(t, set, "secret", Placeholder)
	set.Remove("secret")
	wantText(t, set, "secret", "secret")
}

func TestRotateKeepsTheLatestOfEachSource(t *testing.T) {
	set := setOf("added")
	set.Rotate("other", "of the other")
	for _, secret := range []string{"again", "added", "oldest", "again"} {
		set.Rotate("source", secret)
	}
	for i := range maxRotated - 1 {
		set.Rotate("source", fmt.Sprint("token ", i))
	}
	wantText(t, set, "oldest, again, added, of the other", "oldest, [masked], [masked], [masked]")
	set.Rotate("source", "one more")
	wantText(t, set, "again", "again")
}

func TestJSON(t *testing.T) {
	set := setOf("secret", "12345")
	for value, want := range map[string]string{
		`{"a" : "\u0073ecret", "b": 1.50}`:  `{"a" : "[masked]", "b": 1.50}`,
		`{"secret":1, "secret":[ 9123456]}`: `{"[masked]":1, "[masked]":[ "9[masked]6"]}`,
		`{"cut": secret`:                    `{"cut": [masked]`,
	} {
		if got := set.JSON([]byte(value)); string(got) != want {
			t.Errorf("JSON(%s) = %s, want %s", value, got, want)
		}
	}
	for _, text := range []string{`{"a": "\u0062"}`, `{"cut`} {
		value := []byte(text)
		if got := set.JSON(value); &got[0] != &value[0] || len(got) != len(value) {
			t.Errorf("JSON(%s) is not its input", value)
		}
	}
	if set.JSON(nil) != nil {
		t.Error("JSON(nil) is not nil")
	}
}

func TestWriterReportsTheUnmaskedLength(t *testing.T) {
	var out strings.Builder
	n, err := fmt.Fprint(setOf("secret").Writer(&out), "a secret")
	if n != len("a secret") || err != nil || out.String() != "a [masked]" {
		t.Errorf("wrote %q, and returned %d, %v", out.String(), n, err)
	}
}

func TestSecretIsMaskedAsSoonAsItIsAdded(t *testing.T) {
	var set Set
	var threads sync.WaitGroup
	for thread := range 8 {
		threads.Go(func() {
			for i := range 100 {
				secret := fmt.Sprintf("<%d %d>", thread, i)
				set.Add(secret)
				wantText(t, &set, secret, Placeholder)
				set.Remove(secret)
			}
		})
	}
	threads.Wait()
}

// naiveText compares every form with the text at every byte.
func naiveText(secrets []string, text string) string {
	hidden := make([]bool, len(text))
	continues := make([]bool, len(text)) // The byte is in a form, and not its first.
	for _, secret := range secrets {
		for _, form := range formsOf(secret) {
			for at := 0; at < len(text); at++ {
				if !strings.HasPrefix(text[at:], form) {
					continue
				}
				for i := range len(form) {
					hidden[at+i] = true
					continues[at+i] = continues[at+i] || i > 0
				}
				at += len(form) - 1
			}
		}
	}
	var out strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if !continues[i] {
			out.WriteString(Placeholder)
		}
	}
	return out.String()
}

func TestTextAgreesWithANaiveSearch(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		// So few letters make overlaps and shared endings common.
		word := func(length int) string {
			const letters = "aaabb\"\x00\xff"
			text := make([]byte, length)
			for i := range text {
				text[i] = letters[random.IntN(len(letters))]
			}
			return string(text)
		}
		var set Set
		var secrets, forms []string
		for range 30 {
			if len(secrets) > 0 && random.IntN(3) == 0 {
				at := random.IntN(len(secrets))
				set.Remove(secrets[at])
				secrets = slices.Delete(secrets, at, at+1)
			} else {
				secret := word(minSecret + random.IntN(6))
				set.Add(secret)
				secrets = append(secrets, secret)
				forms = append(forms, formsOf(secret)...)
			}
			var text string
			for range random.IntN(8) {
				text += word(random.IntN(12)) + forms[random.IntN(len(forms))][random.IntN(2):]
			}
			if got, want := set.Text(text), naiveText(secrets, text); got != want {
				t.Fatalf("seed %d, secrets %q: Text(%q) = %q, want %q", seed, secrets, text, got, want)
			}
		}
	}
}

func benchmarkSet(secrets int) *Set {
	var set Set
	for range secrets {
		set.Add(fmt.Sprintf("sk-%x%x%x", rand.Uint64(), rand.Uint64(), rand.Uint64()))
	}
	return &set
}

func BenchmarkText(b *testing.B) {
	set := benchmarkSet(1000)
	text := strings.Repeat("A line of a tool's output, with no secret in it.\n", 1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		set.Text(text)
	}
}

// BenchmarkChange is the cost of a thread that brings a secret, among 1,000 others.
func BenchmarkChange(b *testing.B) {
	set := benchmarkSet(1000)
	for b.Loop() {
		set.Add("a thread's own secret")
		set.Text("a result")
		set.Remove("a thread's own secret")
	}
}
