package trust

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"
)

const (
	// maxScriptText bounds the copy of one script, and maxScriptTexts those of a config.
	maxScriptText  = 64 << 10
	maxScriptTexts = 1 << 20
	// maxShownLines bounds a script that a question shows whole.
	maxShownLines = 40
)

// readTexts leaves out a script that lies outside the folder, since a clone could name a private file as one.
func readTexts(folder string, hashes map[string]string) map[string][]byte {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil
	}
	defer root.Close() //nolint:errcheck // It was only read.
	texts := map[string][]byte{}
	room := maxScriptTexts
	for _, path := range slices.Sorted(maps.Keys(hashes)) {
		text, isWhole := readText(root, path, hashes[path])
		if isWhole && len(text) <= room && utf8.Valid(text) && !bytes.ContainsRune(text, 0) {
			texts[path] = text
			room -= len(text)
		}
	}
	return texts
}

// readText reports false unless what it has read has the hash.
func readText(root *os.Root, path, hash string) (text []byte, isWhole bool) {
	relative, err := filepath.Rel(root.Name(), path)
	if err != nil || hash == "" {
		return nil, false
	}
	file, err := root.OpenFile(relative, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, false
	}
	defer file.Close() //nolint:errcheck // It was only read.
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxScriptText {
		return nil, false
	}
	text, _ = io.ReadAll(io.LimitReader(file, maxScriptText)) // After an error the hash differs.
	sum := sha256.Sum256(text)
	return text, hex.EncodeToString(sum[:]) == hash
}

// scripts returns a paragraph for each script. It shows what has changed in one, or all of a short new one.
func (q Question) scripts() (parts []string) {
	for _, path := range slices.Sorted(maps.Keys(q.Content.Scripts)) {
		parts = append(parts, fmt.Sprintf("The script %q %s", q.Content.shortPath(path), q.describeScript(path)))
	}
	return parts
}

func (q Question) describeScript(path string) string {
	hash := q.Content.Scripts[path]
	text, hasText := q.Content.Texts[path]
	hashBefore, had := q.Before.Scripts[path]
	textBefore, hadText := q.Before.Texts[path]
	news := "is new"
	if had {
		news = "HAS CHANGED"
	}
	switch {
	case hash == "":
		return "is missing or cannot be read."
	case hash == hashBefore:
		return "is as it was."
	case hasText && hadText:
		return news + ":\n" + changes(textBefore, text, false)
	case hasText && strings.Count(string(text), "\n") <= maxShownLines:
		return news + ":\n" + asAdded(text)
	}
	return news + ", and is not shown here. Read it first."
}
