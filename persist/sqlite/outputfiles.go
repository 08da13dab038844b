package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Each output is a folder within a folder beside the database. Each of its parts is a file,
// whose name says where the part starts. The files are not synced: they outlast a crash of
// the process, but a power cut may shorten them.
const partName = "%d-%d"

func (s *Store) outputDir() string { return s.file + "-output" }

// isOutputID admits only ids that are plain names of files.
func isOutputID(id string) bool {
	tag, ok := strings.CutPrefix(id, protocol.OutputPrefix)
	return ok && tag != "" && len(tag) <= 64 && strings.Trim(tag, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

func (s *Store) partPath(id string, start persist.OutputPlace) (string, error) {
	if !isOutputID(id) {
		return "", fmt.Errorf("%.80q is not the id of an output", id)
	}
	return filepath.Join(s.outputDir(), id, fmt.Sprintf(partName, start.Bytes, start.Newlines)), nil
}

// HoldOutputs waits for a sweep that is under way.
func (s *Store) HoldOutputs() (release func(), err error) {
	lock, err := s.holdFolder(s.outputDir())
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// AppendOutput is part of [persist.Outputs].
func (s *Store) AppendOutput(id string, start persist.OutputPlace) (io.WriteCloser, error) {
	path, err := s.partPath(id, start)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// RemoveOutputPart fails on Windows while somebody has the part open.
func (s *Store) RemoveOutputPart(id string, start persist.OutputPlace) error {
	path, err := s.partPath(id, start)
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}

func (s *Store) removeOutput(id string) error {
	if !isOutputID(id) {
		return nil
	}
	return os.RemoveAll(filepath.Join(s.outputDir(), id))
}

// OpenOutput leaves out a part that is removed while it looks.
func (s *Store) OpenOutput(id string) (parts []persist.OutputPart, err error) {
	if !isOutputID(id) {
		return nil, nil
	}
	dir := filepath.Join(s.outputDir(), id)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	for _, entry := range entries {
		part, err := openPart(dir, entry.Name())
		if err == nil {
			parts = append(parts, part)
		} else if !errors.Is(err, fs.ErrNotExist) {
			closeParts(parts)
			return nil, err
		}
	}
	slices.SortFunc(parts, func(a, b persist.OutputPart) int { return cmp.Compare(a.Start.Bytes, b.Start.Bytes) })
	return parts, nil
}

// openPart fails with [fs.ErrNotExist] for a file that is not named as a part is.
func openPart(dir, name string) (persist.OutputPart, error) {
	var start persist.OutputPlace
	_, _ = fmt.Sscanf(name, partName, &start.Bytes, &start.Newlines)
	if name != fmt.Sprintf(partName, start.Bytes, start.Newlines) {
		return persist.OutputPart{}, fs.ErrNotExist
	}
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return persist.OutputPart{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return persist.OutputPart{}, errors.Join(err, file.Close())
	}
	return persist.OutputPart{Start: start, Size: info.Size(), ReaderAt: file, Closer: file}, nil
}

func closeParts(parts []persist.OutputPart) {
	for _, part := range parts {
		_ = part.Close()
	}
}

// measureOutput returns where an output's last part ends, and how much all parts hold.
func (s *Store) measureOutput(id string) (size, stored int64) {
	parts, _ := s.OpenOutput(id) // What cannot be read counts for nothing.
	defer closeParts(parts)
	for _, part := range parts {
		size = part.Start.Bytes + part.Size
		stored += part.Size
	}
	return size, stored
}

// SweepOutputs gives up if the holds of others last for over a second.
func (s *Store) SweepOutputs(ctx context.Context) error {
	return sweepFolder(ctx, s.outputDir(), s.unusedOutputs)
}

// unusedOutputs keeps the folders of outputs that have no row, or whose row says that they are removed.
func (s *Store) unusedOutputs(ctx context.Context, entries []fs.DirEntry) (unused []fs.DirEntry, err error) {
	if err := s.files.check(); err != nil { // The folder may be another database's by now.
		return nil, s.describe(err)
	}
	for _, entry := range entries {
		rows, err := readValues[int](s, `SELECT 1 FROM outputs WHERE id = ? AND NOT removed`, entry.Name())
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if len(rows) == 0 && isOutputID(entry.Name()) {
			unused = append(unused, entry)
		}
	}
	return unused, nil
}
