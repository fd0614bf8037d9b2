package change

import (
	"errors"
	"fmt"
	"os"
	"time"

	"ocf-k8s/cib"
)

// BackupDir holds a copy of the CIB from before each change.
const BackupDir = "/var/lib/ocf-k8s/backups"

// Backup saves the CIB where root alone can read it, since it may hold passwords.
func (s Session) Backup(c *cib.CIB, command string) error {
	path, err := save(c, command)
	if err != nil {
		return fmt.Errorf("nothing was changed: cannot save a backup: %w", err)
	}
	s.Sayf("Saved the CIB as %s", path)
	return nil
}

func save(c *cib.CIB, command string) (string, error) {
	if err := os.MkdirAll(BackupDir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(BackupDir, ".unfinished-")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(c.Bytes())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", err
	}
	path := fmt.Sprintf("%s/%s-epoch%d-%s.xml", BackupDir, time.Now().UTC().Format("20060102T150405Z"), c.Version().Epoch, command)
	return path, os.Rename(file.Name(), path)
}
