// Package textfile reads the small files that people point the agents at.
package textfile

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest file that is read.
const MaxSize = 4 << 20

// Read returns a file's text as UTF-8. It refuses a pipe or a device, which could block an action.
func Read(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxSize {
		return nil, fmt.Errorf("%s is not a regular file of up to %d MiB", path, MaxSize>>20)
	}
	return io.ReadAll(transform.NewReader(io.LimitReader(file, MaxSize), unicode.BOMOverride(transform.Nop)))
}
