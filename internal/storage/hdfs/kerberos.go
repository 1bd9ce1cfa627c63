package hdfs

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

// logIn finds a Kerberos identity where MIT's tools do. A keytab's tickets are renewed as they run out.
func logIn() (*client.Client, error) {
	settings, err := config.Load(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil {
		return nil, err
	}
	if path := strings.TrimPrefix(os.Getenv("KRB5_CLIENT_KTNAME"), "FILE:"); path != "" {
		keys, err := keytab.Load(path)
		if err != nil || len(keys.Entries) == 0 { // the library's error can quote the keys
			return nil, fmt.Errorf("%s is not a readable keytab with a key in it", path)
		}
		principal := keys.Entries[0].Principal
		identity := client.NewWithKeytab(strings.Join(principal.Components, "/"), principal.Realm, keys, settings, client.DisablePAFXFAST(true))
		return identity, identity.Login()
	}
	path := strings.TrimPrefix(cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid())), "FILE:")
	if kind, _, other := strings.Cut(path, ":"); other {
		return nil, fmt.Errorf("tailrace cannot read a %s ticket cache", kind)
	}
	cache, err := credentials.LoadCCache(path)
	if err != nil {
		return nil, err
	}
	return client.NewFromCCache(cache, settings)
}
