"""The account page's words in each language. Those for plans and packs are the limit page's."""

from typing import NamedTuple


class AccountWording(NamedTuple):
    title: str
    signed_in_as: str
    member_of: str
    with_a_key: str
    guest_title: str
    guest: str
    signed_out: str
    blocked_until: str
    unavailable_title: str
    unavailable: str
    try_again: str
    seats: tuple[str, str]  # one, and any other number
    plan_ends: str

    usage: str
    used_of: str
    used: str
    left: str
    no_limit: str
    not_in_plan: str
    running_low: str
    used_up: str
    on_credits: str
    renews: str
    granted: str
    credits: str
    debt: str

    keys: str
    about_keys: str
    no_keys: str
    managers_only: str
    sign_in_for_keys: str
    none_while_blocked: str
    no_room: str
    key_name: str
    name_example: str
    create: str
    unnamed: str
    created: str
    last_used: str
    never_used: str
    expires: str
    new_key: str
    shown_once: str
    copy: str
    copied: str
    copy_by_hand: str
    done: str
    revoke: str
    confirm_revoke: str
    revoke_warning: str
    cancel: str
    revoked: str
    refused: str
    failed: str
    stale: str
    needs_script: str


ENGLISH = AccountWording(
    title="Your account",
    signed_in_as="Signed in as {user}",
    member_of="Signed in as {user}. The plan and the quotas belong to the organisation {org}.",
    with_a_key="You are using one of this account's API keys.",
    guest_title="You are not signed in",
    guest="Sign in to see your account. Until then, requests count for your network's address.",
    signed_out="Your sign-in is no longer valid. Sign in again to see your account.",
    blocked_until="The suspension ends ",
    unavailable_title="Your account could not be loaded",
    unavailable="Nothing in it has changed. Try again in a moment.",
    try_again="Try again",
    seats=("1 seat", "{count} seats"),
    plan_ends="Ends ",
    usage="Usage",
    used_of="of {limit} used",
    used="used",
    left="Left",
    no_limit="No limit",
    not_in_plan="Not included in your plan",
    running_low="Running low",
    used_up="Used up",
    on_credits="Using credits",
    renews="Renews",
    granted="Extra included this period",
    credits="Credits",
    debt="Credits owed",
    keys="API keys",
    about_keys="A key uses this account's quotas. Your program sends it in the header ",
    no_keys="There are no keys yet.",
    managers_only="Only a manager of your organisation can see and create its keys.",
    sign_in_for_keys="Sign in to see and create keys.",
    none_while_blocked="You cannot create keys while your access is suspended.",
    no_room="An account can have {count} keys at a time. Revoke one to create another.",
    key_name="Name for a new key",
    name_example="For example, production",
    create="Create key",
    unnamed="Unnamed key",
    created="Created",
    last_used="Last used",
    never_used="Never",
    expires="Expires",
    new_key="Your new key",
    shown_once="Copy it now and keep it secret. It will not be shown again.",
    copy="Copy",
    copied="Copied.",
    copy_by_hand="The key is selected. Copy it with your keyboard or the menu.",
    done="Done",
    revoke="Revoke",
    confirm_revoke="Revoke this key?",
    revoke_warning="Programs that use it will stop working at once. This cannot be undone.",
    cancel="Cancel",
    revoked="The key was revoked.",
    refused="That change was not allowed, so nothing was changed.",
    failed="The change could not be confirmed. Try again in a moment.",
    stale="This list may be out of date. Reload the page to see it as it is.",
    needs_script="Turn on JavaScript to create and revoke keys.",
)

PORTUGUESE = AccountWording(
    title="Sua conta",
    signed_in_as="Você entrou como {user}",
    member_of="Você entrou como {user}. O plano e as cotas são da organização {org}.",
    with_a_key="Você está usando uma das chaves de API desta conta.",
    guest_title="Você ainda não entrou",
    guest="Entre para ver sua conta. Até lá, o uso é contado pelo endereço da sua rede.",
    signed_out="Sua sessão não é mais válida. Entre de novo para ver sua conta.",
    blocked_until="A suspensão termina em ",
    unavailable_title="Não foi possível carregar sua conta",
    unavailable="Nada nela foi alterado. Tente de novo em instantes.",
    try_again="Tentar de novo",
    seats=("1 licença", "{count} licenças"),
    plan_ends="Termina em ",
    usage="Uso",
    used_of="de {limit} utilizados",
    used="no período",
    left="Restante",
    no_limit="Sem limite",
    not_in_plan="Não faz parte do seu plano",
    running_low="Quase no fim",
    used_up="Cota esgotada",
    on_credits="Usando créditos",
    renews="Renovação",
    granted="Extra incluído no período",
    credits="Créditos",
    debt="Créditos devidos",
    keys="Chaves de API",
    about_keys="Uma chave usa as cotas desta conta. Seu programa a envia no cabeçalho ",
    no_keys="Ainda não há chaves.",
    managers_only="Só quem administra sua organização pode ver e criar as chaves dela.",
    sign_in_for_keys="Entre para ver e criar chaves.",
    none_while_blocked="Não é possível criar chaves enquanto seu acesso está suspenso.",
    no_room="Uma conta pode ter até {count} chaves. Revogue uma para criar outra.",
    key_name="Nome da nova chave",
    name_example="Por exemplo, produção",
    create="Criar chave",
    unnamed="Chave sem nome",
    created="Criada em",
    last_used="Último uso",
    never_used="Nunca",
    expires="Expira em",
    new_key="Sua nova chave",
    shown_once="Copie agora e guarde em segredo. Ela não será mostrada de novo.",
    copy="Copiar",
    copied="Chave copiada.",
    copy_by_hand="A chave está selecionada. Copie pelo teclado ou pelo menu.",
    done="Concluir",
    revoke="Revogar",
    confirm_revoke="Revogar esta chave?",
    revoke_warning="Os programas que a usam param de funcionar na hora. Não é possível desfazer.",
    cancel="Cancelar",
    revoked="A chave foi revogada.",
    refused="Essa alteração não foi permitida, e nada mudou.",
    failed="Não foi possível confirmar a alteração. Tente de novo em instantes.",
    stale="Esta lista pode estar desatualizada. Recarregue a página.",
    needs_script="Ative o JavaScript para criar e revogar chaves.",
)

BY_LANGUAGE = {"en": ENGLISH, "pt-BR": PORTUGUESE}
