package hadoop

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/sha1"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"
)

var (
	errNotKeystore = errors.New("it is not a JCEKS store of credentials")
	errPassword    = errors.New("it is damaged, or has another password than HADOOP_CREDSTORE_PASSWORD")
)

// Credential returns a secret from a JCEKS store, as hadoop credential create writes them.
func Credential(store []byte, password, alias string) (secret string, found bool, err error) {
	const secretEntry, dateSize = 3, 8
	if len(store) < sha1.Size || !bytes.HasPrefix(store, []byte{0xce, 0xce, 0xce, 0xce}) {
		return "", false, errNotKeystore
	}
	body := store[:len(store)-sha1.Size]
	var signed []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		signed = binary.BigEndian.AppendUint16(signed, unit)
	}
	if sum := sha1.Sum(slices.Concat(signed, []byte("Mighty Aphrodite"), body)); !bytes.Equal(sum[:], store[len(body):]) {
		return "", false, errPassword
	}
	in := &javaStream{rest: body}
	in.take(8) // the signature and the version
	for entries := in.number(4); entries > 0; entries-- {
		kind, name, _ := in.number(4), in.text(), in.take(dateSize)
		sealed := in.byteArrays()
		if in.failed || kind != secretEntry || len(sealed) != 2 {
			return "", false, errNotKeystore
		}
		if strings.EqualFold(name, alias) {
			secret, err = unseal(sealed[0], sealed[1], password)
			return secret, true, err
		}
	}
	return "", false, nil
}

// unseal undoes PBEWithMD5AndTripleDES.
func unseal(parameters, content []byte, password string) (string, error) {
	const mostRounds = 5_000_000 // as in Java
	var derivation struct {
		Salt   []byte
		Rounds int
	}
	if _, err := asn1.Unmarshal(parameters, &derivation); err != nil || len(derivation.Salt) != 8 || derivation.Rounds < 1 || derivation.Rounds > mostRounds || len(content)%des.BlockSize != 0 {
		return "", errNotKeystore
	}
	var derived []byte
	for half := range slices.Chunk(derivation.Salt, 4) {
		for range derivation.Rounds {
			sum := md5.Sum(slices.Concat(half, []byte(password)))
			half = sum[:]
		}
		derived = append(derived, half...)
	}
	block, err := des.NewTripleDESCipher(derived[:24])
	if err != nil {
		return "", err
	}
	plain := make([]byte, len(content))
	cipher.NewCBCDecrypter(block, derived[24:]).CryptBlocks(plain, content)
	in := &javaStream{rest: plain}
	if key := in.byteArrays(); !in.failed && len(key) == 1 {
		return string(key[0]), nil
	}
	return "", errPassword
}
