# Reads Clang's syntax tree as JSON. Prints the symbol of each public function that has no body there.

def is_function: .kind | test("^(Function|CXXMethod|CXXConstructor|CXXDestructor|CXXConversion)Decl$");
def has_body: any(.inner[]?; .kind == "CompoundStmt" or .kind == "CXXTryStmt");

def public_members:
  foreach .inner[]? as $member (
    if .tagUsed == "class" then "private" else "public" end;
    if $member.kind == "AccessSpecDecl" then $member.access else . end;
    select(. == "public") | $member);

def declared:
  if .kind == "NamespaceDecl" or .kind == "CXXRecordDecl" then public_members | declared
  elif is_function and ((has_body or .isImplicit or .explicitlyDefaulted or .explicitlyDeleted) | not)
  then .mangledName
  else empty end;

declared
