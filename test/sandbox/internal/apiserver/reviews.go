package apiserver

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Token returns a bearer token for a user outside system:masters, whose
// requests an aggregated server therefore has to have reviewed.
func (s *Server) Token(name string) string { return s.tokens.issue(name) }

// tokens are all of the sandbox's access control: who holds one may do anything.
type tokens struct{ users sync.Map }

func (t *tokens) issue(name string, groups ...string) string {
	token := rand.Text()
	t.users.Store(token, &user.DefaultInfo{Name: name, Groups: append(groups, user.AllAuthenticated)})
	return token
}

func (t *tokens) holder(token string) (user.Info, bool) {
	found, _ := t.users.Load(token)
	holder, ok := found.(user.Info)
	return holder, ok
}

func (t *tokens) AuthenticateToken(_ context.Context, token string) (*authenticator.Response, bool, error) {
	holder, ok := t.holder(token)
	return &authenticator.Response{User: holder}, ok, nil
}

func (t *tokens) reviewToken(review *authenticationv1.TokenReview) {
	review.Status = authenticationv1.TokenReviewStatus{}
	if holder, ok := t.holder(review.Spec.Token); ok {
		review.Status.Authenticated = true
		review.Status.User = authenticationv1.UserInfo{Username: holder.GetName(), Groups: holder.GetGroups()}
	}
}

func reviewAccess(review *authorizationv1.SubjectAccessReview) {
	review.Status.Allowed = slices.Contains(review.Spec.Groups, user.AllAuthenticated)
}

func reviewOwnAccess(review *authorizationv1.SelfSubjectAccessReview) { review.Status.Allowed = true }

// review serves a kind that is answered instead of stored.
type review[T runtime.Object] func(T)

func (review[T]) New() runtime.Object       { return newObject[T]() }
func (review[T]) NamespaceScoped() bool     { return false }
func (r review[T]) GetSingularName() string { return singular(r.New()) }
func (review[T]) Destroy()                  {}

func (r review[T]) Create(_ context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	r(obj.(T))
	return obj, nil
}
