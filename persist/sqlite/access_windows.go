package sqlite

import "os"

// checkWritable looks at a file's read-only attribute, which binds no folder.
func checkWritable(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() && info.Mode()&0o200 == 0 {
		return os.ErrPermission
	}
	return err
}
