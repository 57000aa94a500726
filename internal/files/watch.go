package files

import (
	"fmt"

	"github.com/fsnotify/fsnotify"
)

// Watch signals when a file appears in one of the folders. Signals coalesce, so
// one means "look again". The caller must call stop.
func Watch(dirs ...string) (appeared <-chan struct{}, stop func(), err error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, nil, fmt.Errorf("watch for files: %w", err)
	}
	for _, dir := range dirs {
		if err := watcher.Add(dir); err != nil {
			watcher.Close()
			return nil, nil, fmt.Errorf("watch %s: %w", dir, err)
		}
	}
	signals := make(chan struct{}, 1)
	go func() {
		for {
			select {
			case event, open := <-watcher.Events:
				if !open {
					return
				}
				if !event.Has(fsnotify.Create) {
					continue
				}
			case <-watcher.Errors: // events were lost, which is a reason to look
			}
			select {
			case signals <- struct{}{}:
			default:
			}
		}
	}()
	// Linux takes some ten milliseconds to close a watcher. Nobody need wait for that.
	return signals, func() { go watcher.Close() }, nil
}
