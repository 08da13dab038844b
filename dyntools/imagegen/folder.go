package imagegen

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

var errOutside = errors.New("it is outside the working folder")

// folder is a thread's working folder. No path or link leads out of it.
type folder string

// local returns a path relative to the folder. It refuses an absolute path outside it.
func (f folder) local(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	resolved, _ := filepath.EvalSymlinks(string(f)) // A model may know the folder by either name.
	for _, base := range []string{string(f), resolved} {
		if relative, err := filepath.Rel(base, path); err == nil && filepath.IsLocal(relative) {
			return relative, nil
		}
	}
	return "", errOutside
}

// within opens the folder as a root, and calls use with the path relative to it.
func (f folder) within(path string, use func(root *os.Root, name string) error) error {
	name, err := f.local(path)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer io.Closer(root).Close()
	return explainPathError(root, use(root, name))
}

// explainPathError rewords an error of a root's method for the model.
func explainPathError(root *os.Root, err error) error {
	fault, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return err
	}
	_, escape := root.Stat("..") // Package os does not export this error, so provoke it.
	if errors.Is(err, errors.Unwrap(escape)) {
		return errors.New("a link in it is absolute or leads outside the working folder, so it is not followed")
	}
	return fmt.Errorf("%s: %w", fault.Path, fault.Err)
}

// read reads a regular file that is shorter than maxInput, and is not part of the state.
func (f folder) read(path string, state *dyntools.StateFiles) (data []byte, err error) {
	err = f.within(path, func(root *os.Root, name string) error {
		// Without O_NONBLOCK, opening a named pipe would wait for a writer.
		file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer io.Closer(file).Close()
		info, err := file.Stat()
		switch {
		case err != nil:
			return err
		case state.Has(info):
			return dyntools.ErrStateFile
		case !info.Mode().IsRegular():
			return errors.New("it is not a regular file")
		case info.Size() >= maxInput:
			return errTooLarge
		}
		data = make([]byte, info.Size())
		_, err = io.ReadFull(file, data)
		return err
	})
	return data, err
}

// checkDir fails if dir leads out of the folder. It does not find out whether dir can be
// written: only saving an image does.
func (f folder) checkDir(dir string) error {
	err := f.within(dir, func(root *os.Root, name string) error {
		_, err := root.Stat(name)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// save writes a new file in dir under the first free name, and returns its path.
func (f folder) save(dir string, names *namer, picture image) (path string, err error) {
	err = f.within(dir, func(root *os.Root, dir string) error {
		err := root.MkdirAll(dir, 0o777)
		if errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR) {
			return errors.New("a file stands where a folder is needed")
		}
		if err != nil {
			return err
		}
		for {
			path = filepath.Join(dir, names.next(picture))
			if err := create(root, path, picture.data); !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	})
	return path, err
}

func create(root *os.Root, path string, data []byte) error {
	file, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		_ = root.Remove(path) // The first error says enough.
	}
	return err
}

// namer numbers a call's files from 1. A single image's first name has no number.
type namer struct {
	prefix string
	batch  bool
	number int
	last   string
}

// trimExtension drops an image's extension from a prefix, since the image's content
// decides on the extension.
func trimExtension(prefix string) string {
	extension := filepath.Ext(prefix)
	isImage := slices.Contains([]string{".png", ".jpg", ".jpeg", ".webp"}, strings.ToLower(extension))
	if isImage && extension != prefix {
		return strings.TrimSuffix(prefix, extension)
	}
	return prefix
}

func (n *namer) next(picture image) string {
	n.number++
	n.last = fmt.Sprintf("%s-%d%s", n.prefix, n.number, picture.extension())
	if n.number == 1 && !n.batch {
		n.last = n.prefix + picture.extension()
	}
	return n.last
}
