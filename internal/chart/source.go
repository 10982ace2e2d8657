package chart

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Source says where a chart comes from and how far to trust it.
type Source struct {
	// Chart is a name in Repo, an oci:// reference, an archive's URL, or an absolute path when Local.
	Chart string
	Local bool
	Repo  string
	// Version is exact, a range, or empty for the newest. A path or a URL that names one archive ignores it.
	Version string
	// Devel lets an empty Version match prereleases.
	Devel bool
	// Verify demands a provenance file signed by a key in Keyring.
	Verify bool
	// DependencyUpdate fetches the dependencies that the chart's charts/ folder lacks.
	DependencyUpdate bool

	Keyring, CAFile, CertFile, KeyFile string
	// Login is called only when the network is needed.
	Login func(context.Context) (user, password string, err error)
	// Unpinned marks Version as fleet's default rather than the user's choice.
	// A lock entry that was made from an earlier default wins over it.
	Unpinned bool
}

const ociScheme = "oci://"

// String names the source without any credentials in its URLs.
func (s Source) String() string {
	s = s.normal()
	name := s.Chart
	if !s.Local {
		name = public(name)
	}
	if s.Version != "" {
		name += " " + s.Version
	}
	if s.Repo != "" {
		name += " from " + public(s.Repo)
	}
	return name
}

// key is equal for sources that give the same chart on the same terms.
func (s Source) key() string {
	hasLogin := s.Login != nil
	s.Login = nil
	return fmt.Sprintf("%#v %t", s, hasLogin)
}

// normal gives each source one spelling, and clears what doesn't apply to it.
func (s Source) normal() Source {
	s.Repo, s.Version = strings.TrimRight(s.Repo, "/"), strings.TrimSpace(s.Version)
	if !s.Local && !isURL(s.Chart) && strings.HasPrefix(s.Repo, ociScheme) {
		s.Chart = s.Repo + "/" + s.Chart
	}
	if s.Local || isURL(s.Chart) {
		s.Repo = ""
	}
	if s.Local || s.isOneArchive() {
		s.Version, s.Unpinned = "", false
	}
	s.Devel = s.Devel && s.Version == ""
	return s
}

// isOneArchive tells whether Chart leaves no version to choose: it is an
// archive's URL, or an OCI reference with a tag or a digest.
func (s Source) isOneArchive() bool {
	if reference, ok := strings.CutPrefix(s.Chart, ociScheme); ok {
		_, repository, _ := strings.Cut(reference, "/")
		return strings.Contains(repository, ":")
	}
	return isURL(s.Chart)
}

// isRange tells whether the source could mean another version tomorrow.
func (s Source) isRange() bool { return !isExact(s.Version) && !s.isOneArchive() }

// check refuses a remote source that could never be fetched.
func (s Source) check() error {
	if !isURL(s.Chart) && s.Repo == "" {
		return errors.New("no repository: set repositoryOpts.repo, or give a path, an oci:// reference or an archive's URL")
	}
	if address := s.address(); address.Host == "" || !slices.Contains([]string{"https", "http", "oci"}, address.Scheme) {
		return errors.New("its address must be a valid https://, http:// or oci:// URL")
	}
	if _, err := s.constraint(); err != nil {
		return fmt.Errorf("%q is neither a version nor a range such as ~1.46", s.Version)
	}
	return nil
}

// address is the URL that the source's credentials belong to. It is empty where there is none.
func (s Source) address() *url.URL {
	text := s.Repo
	if isURL(s.Chart) {
		text = s.Chart
	}
	address, err := url.Parse(text)
	if err != nil {
		return &url.URL{}
	}
	return address
}

func (s Source) constraint() (*semver.Constraints, error) {
	switch {
	case s.Version != "":
		return semver.NewConstraint(s.Version)
	case s.Devel:
		return semver.NewConstraint(">0.0.0-0")
	default:
		return semver.NewConstraint("*")
	}
}

// choose returns the newest of the versions on offer that the source accepts.
func (s Source) choose(offered []string) (string, error) {
	if slices.Contains(offered, s.Version) {
		return s.Version, nil
	}
	constraint, err := s.constraint()
	if err != nil {
		return "", err
	}
	var versions semver.Collection
	for _, text := range offered {
		if version, err := semver.NewVersion(text); err == nil {
			versions = append(versions, version)
		}
	}
	if len(versions) == 0 {
		return "", errors.New("the source has no versions of it")
	}
	slices.SortStableFunc(versions, func(a, b *semver.Version) int { return b.Compare(a) })
	if i := slices.IndexFunc(versions, constraint.Check); i >= 0 {
		return versions[i].Original(), nil
	}
	return "", fmt.Errorf("no version matches; the newest is %s", versions[0].Original())
}

func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

func sameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }

func isURL(text string) bool { return strings.Contains(text, "://") }

// public drops the parts of a URL that can hold a credential.
func public(text string) string {
	if !isURL(text) {
		text, _, _ = strings.Cut(text[strings.LastIndex(text, "@")+1:], "?")
		return text
	}
	address, err := url.Parse(text)
	if err != nil {
		return "(invalid URL)"
	}
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}).String()
}
