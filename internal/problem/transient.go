package problem

import (
	"errors"
	"net/http"
)

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Transient marks an error as one that trying again may cure, such as a lost connection.
func Transient(err error) error { return transientError{err} }

// IsTransient reports whether err was marked by Transient.
func IsTransient(err error) bool { return errors.As(err, new(transientError)) }

// IsTransientStatus reports whether waiting may cure an HTTP status. 0 stands for no answer.
func IsTransientStatus(status int) bool {
	return status == 0 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}
