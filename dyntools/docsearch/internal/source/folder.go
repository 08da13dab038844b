package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

var errIrregular = errors.New("it is not a regular file")

func (l *Listing) addPath(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist", path)
	case err != nil:
		return err
	case l.refuse(info) != nil:
		return fmt.Errorf("%s: %w", path, l.refuse(info))
	case info.IsDir():
		return l.addFolder(ctx, path)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s: %w", path, errIrregular)
	}
	file, err := l.open(os.OpenFile, path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, &Unreadable{err})
	}
	l.closers = append(l.closers, file.Close)
	return l.addSingleFile(ctx, info.Name(), io.NewSectionReader(file, 0, info.Size()))
}

func (l *Listing) refuse(info fs.FileInfo) error {
	if l.options.Refuse == nil {
		return nil
	}
	return l.options.Refuse(info)
}

// open opens a regular file that is not refused. It checks the open file and not the path,
// since the path may have been replaced since it was listed.
func (l *Listing) open(openFile func(string, int, fs.FileMode) (*os.File, error), path string) (*os.File, error) {
	file, err := openFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A named pipe would block.
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errIrregular
	default:
		err = l.refuse(info)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// refusesFolder reports whether a folder is passed over, with all that it holds.
func (l *Listing) refusesFolder(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && l.refuse(info) != nil
}

// addFolder adds the files below a folder. They are opened through an os.Root, so no link can
// lead out of the folder, even one that is made after the listing.
func (l *Listing) addFolder(ctx context.Context, path string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	l.closers = append(l.closers, root.Close)
	return l.walk(ctx, root, "")
}

func (l *Listing) walk(ctx context.Context, root *os.Root, folder string) error {
	entries, err := os.ReadDir(filepath.Join(root.Name(), folder))
	if err != nil && folder == "" {
		return err
	}
	if err != nil {
		l.Files = append(l.Files, File{Name: folder, fault: err})
	}
	for _, entry := range entries {
		switch name := folder + entry.Name(); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case ignored(entry.Name()):
		case entry.IsDir() && l.refusesFolder(entry):
		case entry.IsDir():
			if err := l.walk(ctx, root, name+"/"); err != nil {
				return err
			}
		case entry.Type()&fs.ModeSymlink != 0:
			l.addLink(root, name)
		default:
			info, err := entry.Info()
			l.add(l.localFile(root, name, name, info, err))
		}
	}
	return nil
}

// addLink follows a link to a file within the root. A folder within it is walked
// under its own name.
func (l *Listing) addLink(root *os.Root, name string) {
	target, err := filepath.EvalSymlinks(filepath.Join(root.Name(), name))
	if err != nil {
		l.add(File{Name: name, fault: errors.New("it is a broken link")})
		return
	}
	info, err := os.Stat(target)
	isFolder := err == nil && info.IsDir()
	within, _ := filepath.Rel(root.Name(), target) // "" if there is no way from one to the other
	outside := errors.New("it is a link that leads outside the source")
	switch {
	case !filepath.IsLocal(within) && isFolder:
		l.Files = append(l.Files, File{Name: name + "/", fault: outside})
	case !filepath.IsLocal(within):
		l.add(File{Name: name, fault: outside})
	case !isFolder:
		l.add(l.localFile(root, name, within, info, err))
	}
}

func (l *Listing) localFile(root *os.Root, name, path string, info fs.FileInfo, err error) File {
	if err == nil && !info.Mode().IsRegular() {
		err = errIrregular
	}
	if err != nil {
		return File{Name: name, fault: err}
	}
	return File{
		Name:    name,
		Version: fmt.Sprintf("%d %d %d", info.Size(), info.ModTime().UnixNano(), changeTime(info)),
		size:    info.Size(),
		open:    func(context.Context) (io.ReadCloser, error) { return l.open(root.OpenFile, path) },
	}
}
