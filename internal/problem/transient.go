package problem

import "errors"

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Transient marks an error as one that trying again may cure, such as a lost connection.
func Transient(err error) error { return transientError{err} }

// IsTransient reports whether err was marked by Transient.
func IsTransient(err error) bool { return errors.As(err, new(transientError)) }
