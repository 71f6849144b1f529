package trust

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/subtle"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinope-grid/sinope/internal/disk"
)

const (
	identityFile   = "identity"
	authorityFile  = "ca.pem"
	gossipKeyBytes = 32
)

// An Identity is all that one node needs to take part in its grid and to admit
// others. It does not change, so goroutines may share it.
type Identity struct {
	ID string // random, and named by the node's certificate

	grant     *Grant
	key       *ecdsa.PrivateKey
	authority *authority
}

// A Grant is what a grid gives a node that it admits. It is secret.
type Grant struct {
	Cert       []byte `msgpack:"cert"`
	CACert     []byte `msgpack:"ca_cert"`
	CAKey      []byte `msgpack:"ca_key"`
	GossipKey  []byte `msgpack:"gossip_key"`
	FullSecret secret `msgpack:"full_secret"`
	ViewSecret secret `msgpack:"view_secret"`
}

type storedIdentity struct {
	Key   []byte `msgpack:"key"`
	Grant Grant  `msgpack:"grant"`
}

// Found makes a new grid, and returns the identity of its first node.
func Found() (*Identity, error) {
	ca, err := newAuthority()
	if err != nil {
		return nil, err
	}
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	grant := Grant{
		CACert:     ca.cert.Raw,
		GossipKey:  random(gossipKeyBytes),
		FullSecret: secret(random(secretBytes)),
		ViewSecret: secret(random(secretBytes)),
	}
	if grant.CAKey, err = x509.MarshalECPrivateKey(ca.key); err != nil {
		return nil, err
	}
	if grant.Cert, err = ca.certify(&key.PublicKey); err != nil {
		return nil, err
	}
	return assemble(key, grant)
}

func assemble(key *ecdsa.PrivateKey, grant Grant) (*Identity, error) {
	ca, err := parseAuthority(grant.CACert, grant.CAKey)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(grant.Cert)
	switch {
	case err != nil:
		return nil, err
	case !key.PublicKey.Equal(cert.PublicKey):
		return nil, errors.New("the certificate is for another key")
	case len(grant.GossipKey) != gossipKeyBytes:
		return nil, errors.New("the gossip key has the wrong length")
	}
	return &Identity{ID: cert.Subject.CommonName, grant: &grant, key: key, authority: ca}, nil
}

// Load reads the identity saved in dir. Its error is fs.ErrNotExist if there is
// none, and disk.ErrDamaged if it cannot be used.
func Load(dir string) (*Identity, error) {
	path := filepath.Join(dir, identityFile)
	var stored storedIdentity
	if err := disk.Load(path, &stored); err != nil {
		return nil, err
	}
	var id *Identity
	key, err := x509.ParseECPrivateKey(stored.Key)
	if err == nil {
		id, err = assemble(key, stored.Grant)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", path, disk.ErrDamaged, err)
	}
	return id, nil
}

// Save stores the identity in dir, and beside it the authority's certificate as
// ca.pem, for other HTTP clients.
func (id *Identity) Save(dir string) error {
	key, err := x509.MarshalECPrivateKey(id.key)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// The identity comes last, so that whoever finds it finds both.
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.grant.CACert})
	if err := disk.WriteFile(filepath.Join(dir, authorityFile), ca); err != nil {
		return err
	}
	return disk.Save(filepath.Join(dir, identityFile), storedIdentity{Key: key, Grant: *id.grant})
}

// Token returns the grid's token for a role. It is the same on every node.
func (id *Identity) Token(role Role) Token {
	if role == RoleFull {
		return Token{Role: RoleFull, pin: id.authority.pin, secret: id.grant.FullSecret}
	}
	return Token{Role: RoleView, pin: id.authority.pin, secret: id.grant.ViewSecret}
}

// Check returns the role of one of this grid's tokens, and ErrRefused for
// anything else. The time it takes says nothing about the secrets.
func (id *Identity) Check(token string) (Role, error) {
	got, err := ParseToken(token)
	if err != nil {
		return "", err
	}
	want := id.Token(got.Role)
	if got.pin != want.pin || subtle.ConstantTimeCompare(got.secret[:], want.secret[:]) != 1 {
		return "", refuseToken("it is not this grid's; `sinope token` on one of its nodes prints the right one")
	}
	return got.Role, nil
}

// GossipKey returns the AES-256 key of the grid's gossip.
func (id *Identity) GossipKey() []byte { return slices.Clone(id.grant.GossipKey) }

// GridID names the grid. It is no secret.
func (id *Identity) GridID() string { return id.authority.pin.gridID() }

// String keeps the keys out of logs.
func (id *Identity) String() string { return "node " + id.ID + " of grid " + id.GridID() }

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // documented never to fail
	return b
}
