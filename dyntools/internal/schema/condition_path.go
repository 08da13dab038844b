package schema

import (
	"path/filepath"
	"slices"
	"strings"
)

// A pattern such as ^/tmp/ is mostly meant for a path, which can be spelt so as to lead elsewhere.
// So a value is in doubt if a pattern's result changes once its paths are spelt plainly.

// withPlainPaths returns a copy of a value in which each text that may be a path has its shortest spelling.
func withPlainPaths(value any) any {
	switch value := value.(type) {
	case string:
		return plainPath(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withPlainPaths(item)
		}
		return items
	case map[string]any:
		members := make(map[string]any, len(value))
		for name, member := range value {
			members[name] = withPlainPaths(member)
		}
		return members
	}
	return value
}

// plainPath changes only a text that begins with a slash or steps up a folder, and so leaves most addresses alone.
func plainPath(text string) string {
	slashed := filepath.ToSlash(text)
	if !strings.HasPrefix(slashed, "/") && !slices.Contains(strings.Split(slashed, "/"), "..") {
		return text
	}
	plain := filepath.Clean(text)
	if strings.HasSuffix(slashed, "/") && !strings.HasSuffix(plain, string(filepath.Separator)) {
		plain += string(filepath.Separator)
	}
	return plain
}
