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

// local returns a path as one within the folder.
func (f folder) local(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	resolved, _ := filepath.EvalSymlinks(string(f)) // a model may know it by either name
	for _, base := range []string{string(f), resolved} {
		if relative, err := filepath.Rel(base, path); err == nil && filepath.IsLocal(relative) {
			return relative, nil
		}
	}
	return "", errOutside
}

// within runs use with the folder and a path within it.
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
	return plainly(root, use(root, name))
}

// plainly rewords what a root says of a path, and keeps its cause.
func plainly(root *os.Root, err error) error {
	fault, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return err
	}
	_, escape := root.Stat("..") // os does not export this error
	if errors.Is(err, errors.Unwrap(escape)) {
		return errors.New("a link in it is absolute or leads outside the working folder, so it is not followed")
	}
	return fmt.Errorf("%s: %w", fault.Path, fault.Err)
}

// read returns a regular file that is shorter than maxInput, and no part of the state.
func (f folder) read(path string, state *dyntools.StateFiles) (data []byte, err error) {
	err = f.within(path, func(root *os.Root, name string) error {
		file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a named pipe would block
		if err != nil {
			return err
		}
		defer io.Closer(file).Close()
		switch info, err := file.Stat(); {
		case err != nil:
			return err
		case state.Has(info):
			return dyntools.ErrStateFile
		case !info.Mode().IsRegular():
			return errors.New("it is not a regular file")
		case info.Size() >= maxInput:
			return errTooLarge
		default:
			data = make([]byte, info.Size())
		}
		_, err = io.ReadFull(file, data)
		return err
	})
	return data, err
}

// admits fails if dir leads out of the folder. Whether it can be written shows
// only when it is.
func (f folder) admits(dir string) error {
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
		if err := root.MkdirAll(dir, 0o777); errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR) {
			return errors.New("a file stands where a folder is needed")
		} else if err != nil {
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
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = root.Remove(path) // the first error says enough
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

// stem drops an image's extension from a prefix, as the content decides on that.
func stem(prefix string) string {
	extension := filepath.Ext(prefix)
	if extension != prefix && slices.Contains([]string{".png", ".jpg", ".jpeg", ".webp"}, strings.ToLower(extension)) {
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
