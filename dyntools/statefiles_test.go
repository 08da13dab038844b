package dyntools

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDigestsAreStateFilesBehindALinkToo(t *testing.T) {
	file := filepath.Join(t.TempDir(), "state.db")
	link := filepath.Join(t.TempDir(), "linked.db")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(file, link); err != nil {
		t.Fatal(err)
	}
	var secrets Secrets
	secrets.Add("a-long-secret")
	for _, state := range []string{file, link} {
		if err := secrets.RecordDigests(state); err != nil {
			t.Fatal(err)
		}
		salt, err := os.Stat(filepath.Join(digestFolder(state), "salt"))
		if err != nil {
			t.Fatal(err)
		}
		if !findStateFiles(state).Has(salt) {
			t.Errorf("the digests of %s are not among its files", state)
		}
	}
}
