# The remote's `update` hook. Git gives it a ref, its old commit and its new one.
# The guard's options are set above, as variables.
set -f
ref=$1 old=$2 new=$3 name=${1#refs/*/}
reject() { echo "error: $ref is protected: $1" >&2; exit 1; }
is_none() { case $1 in *[!0]*) return 1 ;; esac; }
is_among() {
  for pattern; do
    case $name in $pattern) return 0 ;; esac
  done
  return 1
}

case $ref in
  refs/heads/*) is_among ${branches-$(git symbolic-ref HEAD | cut -d/ -f3-)} || exit 0 ;;
  refs/tags/*) is_among $tags || exit 0 ;;
  *) exit 0 ;;
esac
if is_among $exclude || is_none "$old"; then exit 0; fi
if is_none "$new"; then
  $allow_deletions || reject "it cannot be deleted."
  exit 0
fi
case $ref in refs/tags/*) reject "it cannot be moved." ;; esac
if $require_pull_request; then reject "changes must come through a pull request."; fi
$allow_force_pushes || git merge-base --is-ancestor "$old" "$new" || reject "force pushes are not allowed."
