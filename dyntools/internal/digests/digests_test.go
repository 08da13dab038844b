package digests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func record(t *testing.T, folder string, secrets ...string) {
	t.Helper()
	spelt := map[string][]string{}
	for _, secret := range secrets {
		spelt[secret] = []string{secret}
	}
	if err := Record(folder, spelt); err != nil {
		t.Error(err)
	}
}

func want(t *testing.T, folder string, found bool, texts ...string) {
	t.Helper()
	set, err := Load(folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		if set.FoundIn(text) != found {
			t.Errorf("%q: want found to be %t", text, found)
		}
	}
}

func TestSecretsOfRacingProcessesAreAllFound(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "digests")
	want(t, folder, false, "anything")
	long := "password@" + strings.Repeat("host.", 10)
	var holders sync.WaitGroup
	for _, secret := range []string{"abcd", "sk-12345678", long} {
		holders.Go(func() { record(t, folder, secret) })
	}
	holders.Wait()
	want(t, folder, true, "abcd", "use sk-12345678.", "x"+long)
	want(t, folder, false, "", "abc", "sk-1234567", long[1:], "P"+long[1:])
}

func TestOnlyTheLatestSecretsAreKept(t *testing.T) {
	folder := t.TempDir()
	record(t, folder, "unused", "still used")
	files, _ := filepath.Glob(filepath.Join(folder, "*"+extension))
	for _, file := range files {
		if err := os.Chtimes(file, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	secrets := []string{"still used"}
	for len(secrets) < maxSecrets {
		secrets = append(secrets, fmt.Sprint("token ", len(secrets)))
	}
	record(t, folder, secrets...)
	want(t, folder, true, secrets...)
	want(t, folder, false, "unused")
}

func TestDamagedFileIsWrittenAnew(t *testing.T) {
	folder := t.TempDir()
	record(t, folder, "secret")
	files, _ := filepath.Glob(filepath.Join(folder, "*"+extension))
	for _, damage := range []string{"", `[{"length":-1}]`} {
		if err := os.WriteFile(files[0], []byte(damage), 0o600); err != nil {
			t.Fatal(err)
		}
		want(t, folder, false, "secret")
		record(t, folder, "secret")
		want(t, folder, true, "secret")
	}
}
