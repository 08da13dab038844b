package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/reload"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/dyntools"
)

// namedConfig returns the config that --config or TOOLSIDECAR_CONFIG names, or "".
func (s *setup) namedConfig() string {
	return cmp.Or(string(s.config), os.Getenv("TOOLSIDECAR_CONFIG"))
}

// load returns the user's config: the one that is saved or, if that waits for trust, the last that had it.
func (s *setup) load() (cfg *config.Config, err error) {
	if s.follower, err = reload.Load(s.reloadOptions()); err != nil {
		return nil, err
	}
	return s.follower.Config(), nil
}

func (s *setup) reloadOptions() reload.Options {
	state, _ := s.statePath() // Without one, nothing is trusted.
	options := s.reloading
	options.Named = s.namedConfig()
	options.Path = followedPath(options.Named)
	options.Store = trust.Beside(state)
	options.Command = s.trustCommand
	options.Secrets = &s.secrets
	options.Tell = s.tell
	if s.tell == nil {
		options.Tell = s.logNotice
	}
	return options
}

// followedPath returns the absolute path of the user's config. It is "" if the user has no folder for
// one, or if the named one is a stream, which cannot be read again.
func followedPath(named string) string {
	if named == "" {
		path, _ := config.DefaultPath()
		return path
	}
	if info, err := os.Stat(named); err == nil && !info.Mode().IsRegular() {
		return ""
	}
	path, _ := filepath.Abs(named) // If this fails, so does reading it.
	return path
}

func (s *setup) logNotice(notice dyntools.ConfigNotice) {
	log := s.logger()
	if notice.Reloaded {
		log.Info().Msg(notice.Message)
	} else {
		log.Warn().Msg(notice.Message)
	}
}

// open starts a runtime on the state file, with the config that load has given.
func (s *setup) open(ctx context.Context, cfg *config.Config) (*dyntools.Runtime, error) {
	state, err := s.statePath()
	if err != nil {
		return nil, err
	}
	return s.openOn(ctx, cfg, state)
}

// openOn is like open, on the given state file. With "", no state outlives the runtime.
func (s *setup) openOn(ctx context.Context, cfg *config.Config, state string) (*dyntools.Runtime, error) {
	wiring, err := s.wiring(state)
	if err != nil {
		return nil, err
	}
	if cfg.HasServers() {
		s.ballast = make([]byte, ballastSize)
	}
	return s.follower.Open(ctx, wiring)
}
