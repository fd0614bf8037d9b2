package migrate

import (
	"io"

	"ocf-k8s/cib"
)

// File converts a saved CIB and touches no cluster. The CIB goes to out, and the account of it to say.
func File(in io.Reader, out io.Writer, say func(string), request Request) error {
	data, err := io.ReadAll(io.LimitReader(in, cib.MaxSize+1))
	if err != nil {
		return err
	}
	c, err := cib.Parse(data)
	if err != nil {
		return err
	}
	conversion, err := c.Convert(request.Direction, request.Names)
	if err != nil {
		return err
	}
	describe(say, conversion, request.Direction)
	if len(conversion.Converted) > 0 {
		say("Loading this into a running cluster restarts these resources; `ocf-k8s migrate` on a node does not.")
	}
	if _, err := out.Write(conversion.Result.Bytes()); err != nil {
		return err
	}
	return request.checkNamed(conversion)
}
